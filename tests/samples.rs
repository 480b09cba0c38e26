//! `samples` above 1: several evidence sets on one KV, and a judge's pick.

use ear_core::{JudgePrompt, Prompt};
use ear_engine::NativeOptions;
use ear_model::{Adapter, ChatTemplate, CrossEncoder, ModelTokenizer};
use ear_pipeline::{ChatFrames, ExpectedF1};
use serde_json::{Value, json};

use crate::support::*;

const TEXT: &str = "Rent is due monthly. Pets are not allowed. Keys cost ten pounds. Water is included. \
                    Guests may stay. Bins go out on Friday. Smoking is banned. Locks stay as they are.";

fn request(seed: u64) -> Value {
    json!({
        "question": "What is allowed?", "documents": [{"text": TEXT}],
        "samples": 5, "seed": seed, "max_tokens": 400, "max_evidence": 2,
    })
}

fn with(mut request: Value, field: &str, value: impl Into<Value>) -> Value {
    request[field] = value.into();
    request
}

fn quotes(reply: &Value) -> Vec<String> {
    reply["evidence"].as_array().unwrap().iter().map(|quote| quote["text"].as_str().unwrap().to_owned()).collect()
}

/// The sets of a ballot's message, in the order shown.
fn shown(chat: &Chat) -> Vec<Vec<String>> {
    let lines = || chat.message().lines();
    let quote = |label: &str| lines().find_map(|line| line.strip_prefix(label)).unwrap().trim().to_owned();
    let sets = lines().filter_map(|line| line.strip_prefix("Set ")?.split_once(':'));
    sets.map(|(_, labels)| labels.split_whitespace().map(quote).collect()).collect()
}

fn favouring(set: usize) -> impl FnMut(&Chat) -> Result<String, u16> {
    move |chat| Ok(json!((0..shown(chat).len()).map(|at| if at == set { 4 } else { 3 }).collect::<Vec<_>>()).to_string())
}

/// Requests on which the judge is shown three sets or more, with those sets.
fn contests<'a>(server: &'a Server, judge: &'a MockJudge) -> impl Iterator<Item = (Value, Vec<Vec<String>>)> + 'a {
    (0..100).map(request).filter_map(|request| {
        judge.take_chats();
        server.answer(&request);
        Some((request, shown(&judge.take_chats().pop()?))).filter(|(_, sets)| sets.len() > 2)
    })
}

fn assert_the_pick_is_followed(engine: &str) {
    let judge = MockJudge::start(favouring(0));
    let server = Server::tiny(&["--judge", &judge.url, "--engine", engine]);
    let (request, sets) = contests(&server, &judge).next().unwrap();
    let plain = server.answer(&with(request.clone(), "samples", 1));
    for (number, set) in sets.iter().enumerate() {
        judge.respond(favouring(number));
        let reply = server.answer(&request);
        assert_sound(&reply, &[TEXT]);
        assert_eq!((&quotes(&reply), &reply["analysis"]), (set, &plain["analysis"]));
        assert!(reply["reasoning"] != "", "{reply}");
        let streamed = assert_stream_joins_to_its_reply(server.stream(&request));
        assert_eq!(written(&streamed), written(&reply));
    }
}

#[test]
fn the_reply_goes_on_from_the_set_that_the_judge_picks() {
    assert_the_pick_is_followed("native");
}

#[cfg(feature = "mistralrs")]
#[test]
fn so_it_does_on_mistralrs() {
    assert_the_pick_is_followed("mistralrs");
}

#[test]
fn what_is_not_to_be_stored_is_not_sent_to_a_remote_judge() {
    let judge = MockJudge::start(favouring(1));
    let server = Server::tiny(&["--judge", &judge.url]);
    let (request, _) = contests(&server, &judge).next().unwrap();
    let reply = server.answer(&with(request.clone(), "store", false));
    assert!(judge.take_chats().is_empty() && reply["warnings"].to_string().contains("remote judge"), "{reply}");
    assert_eq!(quotes(&reply), quotes(&server.answer(&with(request, "samples", 1))));
}

#[test]
fn a_tie_or_a_failed_judge_leaves_the_plain_reply_at_the_cost_of_all_sets() {
    let judge = MockJudge::start(favouring(usize::MAX));
    let mut command = ear_server();
    let model = Tiny::dense();
    command.args(["--model", model.name(), "--judge", &judge.url]).env("EAR_JUDGE_API_KEY", "key-for-the-mock");
    let server = Server::of(&mut command);
    let (request, _) = contests(&server, &judge).next().unwrap();
    let (plain, tied) = (server.answer(&with(request.clone(), "samples", 1)), server.answer(&request));
    judge.respond(|_| Err(401));
    let failed = server.answer(&request);

    let is_warned = |reply: &Value| reply["warnings"].to_string().contains("the judge failed: it answered 401");
    assert!(is_warned(&failed) && !is_warned(&tied));
    for reply in [&tied, &failed] {
        assert_eq!(written(reply), written(&plain));
        let tokens = |reply: &Value| reply["usage"]["completion_tokens"].as_u64().unwrap();
        assert!(tokens(reply) > tokens(&plain) + 40);
    }
    assert_eq!(judge.take_chats()[0].authorization.as_deref(), Some("Bearer key-for-the-mock"));
    assert!(!(server.log() + &failed.to_string()).contains("key-for-the-mock"));
}

#[test]
fn the_prompt_is_read_once_and_any_budget_gives_a_sound_reply() {
    let judge = MockJudge::start(favouring(1));
    let server = Server::tiny(&["--judge", &judge.url]);
    let (contest, _) = contests(&server, &judge).next().unwrap();
    let progress = server.stream(&contest).filter(|(name, _)| name == "progress");
    let read: Vec<_> = progress.map(|(_, data)| data["tokens_read"].as_u64().unwrap()).collect();
    assert!(read.is_sorted_by(|a, b| a < b), "{read:?}");

    for (max_tokens, seed) in [1, 12, 40, 60, 75, 90, 120, 200].into_iter().zip(0..) {
        for (field, value) in [("quote_unit", "sentence"), ("quote_unit", "span"), ("quoting", "free")] {
            let request = with(with(request(seed), "max_tokens", max_tokens), field, value);
            assert_sound(&assert_stream_joins_to_its_reply(server.stream(&request)), &[TEXT]);
        }
    }
    let refusal = server.post("/v1/answers", &with(contest, "samples", 17));
    refusal.assert_problem(422, "invalid_request", &["`samples`", "16"]);
}

/// The set that the adapter scores highest, with each score read from a prompt of its own.
fn favourite(model: &Tiny, adapter: &Tiny, question: &str, sets: &[Vec<String>]) -> Vec<String> {
    let in_order = |ballot: &JudgePrompt| ballot.set_of().is_sorted();
    let ballot = (0..).map(|seed| JudgePrompt::new(question, sets, seed)).find(in_order).unwrap();
    let tokenizer = ModelTokenizer::read(model.folder()).unwrap();
    let framing = ChatFrames::of_judge(&ChatTemplate::read(model.folder()).unwrap(), &tokenizer).unwrap();
    let ballot = ballot.tokens(&tokenizer, framing.frame(false));
    let mut options = NativeOptions::default();
    options.adapter = Some(Adapter::open(adapter.folder()).unwrap());
    let engine = native(model, &options);
    let score = |&end: &usize| {
        let mut script = Script::default();
        script.run(&*engine, &Prompt { tokens: ballot.tokens[..end].to_vec(), shared: 0 }, "a", "doc").unwrap();
        ballot.score(&script.logits[0])
    };
    ballot.ends.iter().map(score).zip(sets).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1.clone()
}

#[test]
fn a_local_judge_picks_by_its_own_logits_in_the_server_and_in_ask() {
    let (model, adapter, mock) = (Tiny::dense(), Tiny::judge(), MockJudge::start(favouring(0)));
    let [remote, local] = [&mock.url, adapter.name()].map(|judge| Server::start(model.name(), &["--judge", judge]));
    model.write("lease.txt", TEXT);
    let mut picks = Vec::new();
    for (request, sets) in contests(&remote, &mock).take(4) {
        let picked = quotes(&local.answer(&request));
        assert_eq!(picked, favourite(&model, &adapter, "What is allowed?", &sets));
        picks.push((request["seed"].to_string(), picked));
    }
    let plain = quotes(&local.answer(&with(request(0), "samples", 1)));
    let (seed, picked) = picks.into_iter().find(|(_, picked)| *picked != plain).unwrap();

    let mut ask = ear_server();
    ask.args(["ask", "-", "--json", "-q", "What is allowed?", "--model", model.name(), "--judge", adapter.name()]);
    ask.args(["--samples", "5", "--max-tokens", "400", "--max-evidence", "2", "--seed", &seed]);
    let output = ask.stdin(std::fs::File::open(model.folder().join("lease.txt")).unwrap()).output().unwrap();
    assert_eq!(quotes(&serde_json::from_slice(&output.stdout).unwrap()), picked);
}

#[test]
fn the_picker_is_the_judge_unless_another_is_named() {
    let (model, mock) = (Tiny::dense(), MockJudge::start(favouring(0)));
    let start = |judge: &[&str]| Server::start(model.name(), &[&["--picker", TINY_PICKER], judge].concat());
    let (remote, by_default) = (start(&["--judge", &mock.url]), start(&[]));
    let picker = CrossEncoder::load(TINY_PICKER, None).unwrap();
    for (request, sets) in contests(&remote, &mock).take(4) {
        let prompt = JudgePrompt::new("What is allowed?", &sets, 0);
        let logits = picker.scores(prompt.question(), &Vec::from_iter(prompt.quotes().iter().map(String::as_str)));
        let found = ExpectedF1::of_sets(&prompt, &logits.unwrap());
        let scores = Vec::from_iter(prompt.set_of().iter().map(|&set| found[set].score()));
        let picked = quotes(&by_default.answer(&request));
        let own = scores[sets.iter().position(|set| *set == picked).unwrap()];
        assert!(scores.iter().all(|&other| other < own + 1e-4), "{picked:?} of {sets:?}");
    }
    start(&["--judge", "none"]).post("/v1/answers", &request(0)).assert_problem(422, "not_supported", &["judge"]);
}

#[test]
fn sets_that_a_local_judge_cannot_read_are_a_warning() {
    let server = Server::tiny(&["--judge", Tiny::judge().name()]);
    let ask = |seed| server.answer(&with(request(seed), "question", "Why so? ".repeat(400)))["warnings"].to_string();
    assert!((0..20).map(ask).any(|warnings| warnings.contains("the judge failed: the evidence sets take")));
}
