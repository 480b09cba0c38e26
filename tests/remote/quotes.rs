//! What a remote model writes, and what becomes of its false quotes.

use ear_core::{Cut, Document, EAR_TAGS, Event, FinishReason, TokenId, Tokenizer};
use ear_model::ModelTokenizer;
use ear_pipeline::{Generation, ResumePoint};
use serde_json::json;

use super::mock::Mock;
use super::protocols::{KINDS, Kind};
use super::*;

const TRUE: &str = "Rent is due monthly.";
const OTHER: &str = "Keys cost ten pounds.";
const FALSE: &str = "Pets are very welcome.";

fn spell(tokenizer: &ModelTokenizer, tokens: &[TokenId]) -> String {
    let vocabulary = tokenizer.vocabulary();
    let tag = |token| EAR_TAGS.into_iter().find(|tag| vocabulary.control(tag) == Some(token));
    let bytes = tokens.iter().flat_map(|&token| tag(token).map_or(vocabulary.bytes(token), str::as_bytes));
    String::from_utf8_lossy(&bytes.copied().collect::<Vec<_>>()).into_owned()
}

/// A model that wants to give these quotes: the first of each pair at temperature 0, and else the second.
fn reciting(kind: Kind, model: &Tiny, quotes: &'static [[&str; 2]]) -> Mock {
    let tokenizer = ModelTokenizer::read(model.folder()).unwrap();
    let logits = move |tokens: &[TokenId], temperature: f64| {
        let text = spell(&tokenizer, tokens);
        let reply = &text[text.rfind("<analysis>").unwrap_or(0)..];
        let (at, tag) = EAR_TAGS.iter().filter_map(|&tag| Some((reply.rfind(tag)?, tag))).max().unwrap_or((0, ""));
        let quote = quotes.get(reply.matches("</quote>").count()).map(|pair| pair[usize::from(temperature > 0.0)]);
        let wanted = match (tag, quote) {
            ("<quote>", Some(quote)) => format!("{quote}</quote>"),
            ("<evidence>" | "</quote>", Some(_)) => "\n<quote>".into(),
            ("<evidence>" | "</quote>", None) => "\n</evidence>".into(),
            _ => tag.replace('<', "So.</"),
        };
        let rest = wanted.strip_prefix(&reply[at + tag.len()..]).filter(|rest| !rest.is_empty());
        let mut logits = vec![0.0; 320];
        logits[tokenizer.encode_markup(rest.unwrap_or("<|im_end|>"))[0] as usize] = 50.0;
        logits
    };
    Mock::with_logits(kind, model, Box::new(logits))
}

/// Also checks that the reasoning is written after the verified quotes alone, and that every resume point resumes.
fn quotes_of(mock: &Mock, model: &Tiny, question: &Question) -> (Vec<String>, Generation) {
    let (remote, mut told) = (load_remote(model, &mock.url), Told::default());
    let written = write(&remote, question, TEXT, None, &mut told).unwrap();
    let documents = [Document { title: None, text: TEXT }];
    let quotes: Vec<_> = written.reply.quotes.iter().map(|quote| quote.claim(&documents).0.to_owned()).collect();
    assert_eq!(told.events.iter().filter(|event| matches!(event, Event::Quote(_))).count(), quotes.len());

    let evidence: String = quotes.iter().map(|quote| format!("<quote>{quote}</quote>\n")).collect();
    let replies = mock.take_asked().into_iter().map(|asked| spell(&remote.planner.tokenizer, &asked.prompt));
    let seen: Vec<_> =
        replies.filter_map(|text| Some(text.split_once("\n</evidence>\n")?.0.to_owned() + "\n")).collect();
    assert_eq!(seen.is_empty(), quotes.is_empty());
    assert!(seen.iter().all(|text| text.ends_with(&format!("<evidence>\n{evidence}"))), "{seen:?}");

    for (_, point) in &told.resume_points {
        let stored = ResumePoint::from_text(&point.to_text()).unwrap();
        let again = write(&remote, question, TEXT, Some(&stored), &mut Told::default()).unwrap();
        assert_eq!((&again.reply, again.tokens), (&written.reply, written.tokens));
        assert_eq!((again.retried_quotes, again.dropped_quote), (written.retried_quotes, written.dropped_quote));
    }
    (quotes, written)
}

fn typing() -> Question {
    let mut question = question("What is due?");
    (question.constraint, question.max_tokens) = (None, 400);
    question
}

#[test]
fn each_protocol_gives_the_native_engines_reply() {
    for (kind, model) in KINDS.into_iter().zip([Tiny::dense, with_tags].into_iter().cycle()) {
        let model = model();
        assert_writes_as_the_native_engine(&model, &Mock::start(kind, &model).url);
    }
}

#[test]
fn a_typed_quote_that_is_false_is_written_again_or_dropped_before_the_reasoning() {
    for (kind, model) in KINDS.into_iter().flat_map(|kind| [(kind, Tiny::dense()), (kind, with_tags())]) {
        let outcome = |wanted| {
            let (quotes, written) = quotes_of(&reciting(kind, &model, wanted), &model, &typing());
            (quotes.join(" "), written.retried_quotes, written.dropped_quote, written.reply.finish_reason)
        };
        assert_eq!(
            outcome(&[[FALSE, TRUE], [OTHER, FALSE]]),
            (format!("{TRUE} {OTHER}"), 1, false, FinishReason::Answered)
        );
        assert_eq!(outcome(&[[TRUE, TRUE], [FALSE, FALSE]]), (TRUE.into(), 0, true, FinishReason::Answered));
        assert_eq!(outcome(&[[FALSE, FALSE]]), (String::new(), 0, true, FinishReason::Unfinished));
        assert_eq!(outcome(&[]), (String::new(), 0, false, FinishReason::NoEvidence));
    }
}

#[test]
fn a_model_that_keeps_to_the_protocol_takes_one_streamed_request_for_each_part() {
    for kind in KINDS {
        let model = with_tags();
        let mock = reciting(kind, &model, &[[TRUE; 2]]);
        let written = write(&load_remote(&model, &mock.url), &typing(), TEXT, None, &mut Told::default()).unwrap();
        let streamed: Vec<_> = mock.take_asked().iter().map(|asked| asked.body["stream"] == true).collect();
        // The reading, the analysis, the quote, the end of the evidence, the reasoning and the answer.
        assert_eq!((written.reply.finish_reason, streamed), (FinishReason::Answered, vec![true; 6]), "{kind:?}");
    }
}

#[test]
fn a_typed_quote_that_the_budget_breaks_off_is_kept_from_the_reasoning() {
    const LONG: &str = "Pets of every kind and size are very welcome in all rooms, at any hour of any day, for ever.";
    let (model, mut question) = (with_tags(), typing());
    question.max_tokens = 100;
    let (quotes, written) = quotes_of(&reciting(Kind::Vllm, &model, &[[TRUE; 2], [LONG; 2]]), &model, &question);
    assert!(quotes == [TRUE] && written.dropped_quote, "{written:?}");
}

#[test]
fn a_constrained_quote_is_led_back_to_the_documents_or_else_dropped() {
    for kind in KINDS {
        let (model, mut question) = (with_tags(), question("What is due?"));
        let mock = reciting(kind, &model, &[[TRUE; 2], ["Dogs may stay."; 2]]);
        let (quotes, written) = quotes_of(&mock, &model, &question);
        assert!(quotes.len() == 2 && TEXT.contains(&quotes[1]) && !written.dropped_quote, "{quotes:?}");

        mock.state().ignores_limits = true;
        mock.take_asked();
        let (quotes, written) = quotes_of(&mock, &model, &question);
        assert!(quotes == [TRUE] && written.dropped_quote && written.reply.finish_reason == FinishReason::Answered);

        question.max_evidence = 1;
        mock.take_asked();
        assert_eq!(quotes_of(&mock, &model, &question).1.reply.cuts, [Cut::MaxEvidence]);
    }
}

#[test]
fn in_a_large_vocabulary_what_is_not_allowed_is_ruled_out_and_then_the_rest_is_limited() {
    let (model, real) = (Tiny::dense(), ear_model::ModelFiles::open(real_model()).unwrap().folder);
    model.write("tokenizer.json", std::fs::read(real.join("tokenizer.json")).unwrap());
    let word = ModelTokenizer::read(model.folder()).unwrap().encode("photo")[0] as usize;
    assert!(word > 2000);
    // Ids 3 to 16 are control tokens, which no text may hold.
    for (liked_controls, start) in [(3..5, "photo"), (3..17, "t")] {
        let logits = move |_: &[TokenId], _| {
            let mut logits = vec![0.0; 49_152];
            logits[liked_controls.clone()].fill(9.0);
            (logits[word], logits[100]) = (5.0, 1.0);
            logits
        };
        let mock = Mock::with_logits(Kind::Vllm, &model, Box::new(logits));
        let (remote, mut question) = (load_remote(&model, &mock.url), question("Why?"));
        question.max_tokens = 60;
        let analysis = write(&remote, &question, TEXT, None, &mut Told::default()).unwrap().reply.analysis;
        assert!(analysis.starts_with(start), "{analysis}");
    }
}

#[test]
fn the_server_warns_of_both_and_streams_only_what_stays() {
    let model = with_tags();
    let mock = reciting(Kind::Sglang, &model, &[[FALSE, TRUE], [FALSE, FALSE]]);
    let server = Server::start(model.name(), &["--remote-url", &mock.url]);
    let request = json!({"question": "What is due?", "documents": [{"text": TEXT}], "quoting": "free"});
    let reply = assert_stream_joins_to_its_reply(server.stream(&request));
    assert_sound(&reply, &[TEXT]);
    assert!(reply["status"] == "answered" && reply["evidence"].as_array().unwrap().len() == 1, "{reply}");
    assert!(["written again: 1.", "was dropped"].iter().all(|told| reply["warnings"].to_string().contains(told)));
}

#[test]
fn samples_are_drawn_apart_and_any_budget_gives_a_reply() {
    let (model, judge) = (with_tags(), MockJudge::start(|_| Ok("[5, 1]".into())));
    let mock = reciting(Kind::Vllm, &model, &[[TRUE, OTHER], [FALSE, FALSE]]);
    let remote =
        load(model.name(), |setup| (setup.remote.url, setup.judge) = (Some(mock.url), Some(judge.url.clone())));
    let mut question = typing();
    question.samples = 3;
    let written = write(&remote, &question, TEXT, None, &mut Told::default()).unwrap();
    assert!(written.judge_failure.is_none() && written.reply.quotes.len() == 1 && written.dropped_quote, "{written:?}");
    let chats = judge.take_chats();
    assert!(
        [TRUE, OTHER].iter().all(|quote| chats[0].message().contains(quote)) && !chats[0].message().contains(FALSE)
    );

    for max_tokens in [1, 2, 5, 9, 14, 20, 35] {
        question.max_tokens = max_tokens;
        assert!(write(&remote, &question, TEXT, None, &mut Told::default()).unwrap().reply.tokens <= max_tokens);
    }
}

#[test]
fn finding_nothing_is_unsure_where_only_a_part_was_read_and_it_matches() {
    let model = with_tags();
    let mock = reciting(KINDS[0], &model, &[]);
    let server =
        Server::start(model.name(), &["--remote-url", &mock.url, "--checker", TINY_CHECKER, "--read-budget", "200"]);
    let long = format!("{}{OTHER}", "The hall is swept daily.\n\n".repeat(200));
    let request =
        |question, text: &str| json!({"question": question, "documents": [{"text": text}], "max_tokens": 200});
    let asked = "What do keys cost?";
    let reply = assert_stream_joins_to_its_reply(server.stream(&request(asked, &long)));
    assert!(reply["status"] == "unsupported" && reply["attempt"] == "", "{reply}");
    assert!(reply["nearest"][0]["text"].as_str().unwrap().contains(OTHER), "{reply}");

    let mut unchecked = request(asked, &long);
    unchecked["min_support"] = 0.into();
    let far_off = request("Which volcano erupted near a hall in Iceland during winter?", &long);
    for request in [unchecked, far_off, request(asked, OTHER)] {
        assert_eq!(server.answer(&request)["status"], "no_evidence", "{}", request["question"]);
    }
}
