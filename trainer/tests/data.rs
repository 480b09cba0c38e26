//! `ear-trainer data`, on small files in each format and on a stand-in for the hub.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

const FERRY: &str = "The ferry sails to Olvmere. It leaves at noon.";
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

struct Run {
    /// None if the command failed.
    samples: Vec<Value>,
    stdout: String,
    stderr: String,
}

fn data(folder: &Path, arguments: &[&str], endpoint: Option<&str>) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ear-trainer"));
    command.env_clear().env("HF_HOME", folder).env("EAR_OUT", "out.jsonl").current_dir(folder);
    command.envs([endpoint.map_or(("HF_HUB_OFFLINE", "1"), |url| ("HF_ENDPOINT", url))]);
    let output = command.arg("data").args(arguments).output().unwrap();
    let lines =
        if output.status.success() { std::fs::read_to_string(folder.join("out.jsonl")).unwrap() } else { "".into() };
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run { samples: lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect(), stdout, stderr }
}

fn write_lines(folder: &Path, name: &str, lines: &[Value]) {
    std::fs::write(folder.join(name), lines.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
}

fn convert(content: impl AsRef<[u8]>) -> Run {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("in"), content).unwrap();
    data(folder.path(), &["in"], None)
}

/// Each sample's answers, then its quotes.
fn labels(run: &Run) -> Value {
    let quotes =
        |sample: &Value| sample["evidence"].as_array().unwrap().iter().map(|quote| quote["text"].clone()).collect();
    assert!(!run.samples.is_empty(), "{}", run.stderr);
    run.samples.iter().map(|sample| Value::Array(vec![sample["answers"].clone(), quotes(sample)])).collect()
}

#[test]
fn squad_and_cmrc_give_the_sentence_at_the_offset_or_nearest_to_it() {
    let asked =
        |id, text, start| json!({"id": id, "question": "?", "answers": [{"text": text, "answer_start": start}]});
    let impossible = json!({"id": "c", "question": "?", "answers": [], "is_impossible": true});
    let qas = [asked("a", "九十米", 13), asked("b", "九十米", -1), impossible, asked("d", "十里", 0)];
    let run = convert(format!(
        "{:#}",
        json!({"data": [{"paragraphs": [{"context": "旧桥长九十米。新桥也有整整九十米。", "qas": qas}]}]})
    ));
    assert_eq!(
        labels(&run),
        json!([[["九十米"], ["新桥也有整整九十米。"]], [["九十米"], ["旧桥长九十米。"]], [[], []]])
    );
    assert!(run.stderr.contains("in, line 35, id d: its answer \"十里\" is not in its passage"), "{}", run.stderr);
    assert!(run.stdout.contains("skipped: 1"));
}

#[test]
fn musique_gives_a_sentence_a_hop_and_nothing_for_an_unanswerable_twin() {
    let mut record = json!({
        "id": "a", "question": "?", "answer": "Nine Hundred", "answer_aliases": ["900"], "answerable": true,
        "paragraphs": [
            {"idx": 0, "title": "Olvmere", "paragraph_text": "It is nine hundred years old. It has nine hundred houses."},
            {"idx": 1, "title": "Ferry", "paragraph_text": FERRY}],
        "question_decomposition": [
            {"question": "Ferry >> destination", "answer": "Olvmere", "paragraph_support_idx": 1},
            {"question": "How many houses has #1 ?", "answer": "nine hundred", "paragraph_support_idx": 0}]});
    let answerable = record.to_string();
    record["answerable"] = false.into();
    let run = convert(format!("{answerable}\n{record}\n"));
    let quotes = ["The ferry sails to Olvmere.", "It has nine hundred houses."];
    assert_eq!(labels(&run), json!([[["nine hundred", "Nine Hundred", "900"], quotes], [[], []]]));
    assert_eq!(run.samples[0]["reasoning"], "Ferry, destination: Olvmere. How many houses has Olvmere? nine hundred.");
}

#[test]
fn hotpot_s_half_sentence_becomes_whole_and_a_missing_one_is_named() {
    let context = json!([["Ferry", ["It passes Mt.", " Olv at noon.", " It is blue."]]]);
    let record = |id, at| {
        let facts = json!([["Ferry", at]]);
        json!({"_id": id, "question": "?", "answer": "noon", "context": context, "supporting_facts": facts})
    };
    let run = convert(json!([record("a", 1), record("b", 7)]).to_string());
    assert_eq!(labels(&run), json!([[["noon"], ["It passes Mt. Olv at noon."]]]));
    assert!(
        run.stderr.contains("line 1, record 2, id b: its context lacks the supporting sentence 7"),
        "{}",
        run.stderr
    );
}

#[test]
fn contractnli_and_longbench_v2_become_questions() {
    let annotations =
        json!({"x": {"choice": "Contradiction", "spans": [1]}, "y": {"choice": "NotMentioned", "spans": []}});
    let contract = json!({"id": 3, "text": "“Café” is secret. No copy is made.", "spans": [[0, 17], [18, 25]],
        "annotation_sets": [{"annotations": annotations}]});
    let hypotheses = json!({"x": {"hypothesis": "Copies may be made."}, "y": {"hypothesis": "Notice is due."}});
    let run = convert(json!({"documents": [contract], "labels": hypotheses}).to_string());
    assert_eq!(labels(&run), json!([[["no"], ["No copy is made."]], [[], []]]));
    assert_eq!(run.samples[0]["id"], "3_x");

    let choices = json!([{"_id": "a", "question": "When?", "context": FERRY, "answer": "B",
        "choice_A": "dawn", "choice_B": "noon", "choice_C": "dusk", "choice_D": "never"}]);
    let run = convert(choices.to_string());
    assert_eq!(labels(&run), json!([[["B", "noon", "(B) noon"], []]]));
    assert!(run.samples[0]["question"].as_str().unwrap().contains("\n(D) never\n"));
}

#[test]
fn own_records_read_alike_however_they_were_saved() {
    let text = "The café opens at 9; it is small.\nIt seats 12, at most.";
    let csv = format!("question,document,answer,evidence\nHow many?,\"{text}\",12,seats 12\n");
    let record = json!({"QUESTION": "How many?", "Document": text, "Answers": [12.0], "evidence": ["seats 12"]});
    let windows = format!(
        "\u{FEFF}Export\n\n Question ;DOCUMENT;Answers;Evidence (optional);\n;;;;\nHow many?;\"{text}\";12;seats 12;\n"
    );
    let tabs = format!("\u{FEFF}answer\tquestion\tdocument\tevidence\n12\tHow many?\t\"{text}\"\tseats 12");
    let files: [Vec<u8>; 6] = [
        windows.replace('\n', "\r\n").into(),
        tabs.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        csv.chars().map(|c| c as u8).collect(),
        format!("\n{record}\r\n\r\n").into(),
        format!("{:#}", json!([record])).into(),
        json!({"version": 2, "questions": [record]}).to_string().into(),
    ];
    let expected = convert(csv);
    assert_eq!(labels(&expected), json!([[["12"], ["It seats 12, at most."]]]));
    for file in files {
        let run = convert(file);
        assert_eq!(run.samples, expected.samples, "{}", run.stderr);
    }
}

#[test]
fn other_names_are_never_guessed_and_can_be_given() {
    let folder = TempDir::new().unwrap();
    let rows = format!("Export\n问题;Passage;a;Quote;Answer\nWhen?;{FERRY};noon;It leaves at noon.;a model's");
    std::fs::write(folder.path().join("in"), rows).unwrap();
    let run = |columns: &str| {
        let flags = columns.split_whitespace().flat_map(|column| ["--column", column]);
        data(folder.path(), &Vec::from_iter(flags.chain(["in"])), None)
    };
    assert!(run("").stderr.contains("--column question=NAME"));
    assert!(run("query=问题").stderr.contains("one of question, document"));
    let partly = run("question=问题 document=passage answer=A");
    assert_eq!(labels(&partly), json!([[["noon"], []]]));
    assert!(partly.stderr.contains(r#"not read: {"Answer", "Quote"}"#), "{}", partly.stderr);
    let whole = run("question=问题 document=passage answer=A evidence=quote");
    assert_eq!(labels(&whole), json!([[["noon"], ["It leaves at noon."]]]));
}

#[test]
fn what_only_points_to_a_document_never_becomes_its_text() {
    for pointer in ["doc_4d1d4e0f3a38ae5f337bc6f404c87535", "1042", "https://example.com/a", "租约 2024.PDF", "a.xlsx"]
    {
        let run = convert(format!("question,document,answer\nWhen?,{pointer},noon\nWhen?,At noon.,noon"));
        assert!(
            run.samples.len() == 1 && run.stderr.contains("line 2") && run.stderr.contains(pointer),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn a_sheet_saved_as_gbk_is_read_with_a_warning() {
    let run = convert(b"question,document,answer\n\xD7\xE2\xBD\xF0\xB6\xE0\xC9\xD9,\xD7\xE2\xBD\xF0\xC3\xBF\xD4\xC2\xBE\xC5\xB0\xD9\xD4\xAA\xA1\xA3,900");
    assert_eq!(run.samples[0]["documents"][0]["text"], "租金每月九百元。");
    assert!(run.stderr.contains("read as GBK"), "{}", run.stderr);
}

#[test]
fn a_record_may_name_its_document_s_file() {
    let folder = TempDir::new().unwrap();
    let sets = folder.path().join("sets");
    std::fs::create_dir(&sets).unwrap();
    std::fs::write(sets.join("lease.pdf"), include_bytes!("../../tests/fixtures/lease.pdf")).unwrap();
    std::fs::write(sets.join("the ferry.html"), format!("<html><p>{FERRY}")).unwrap();
    let rows = "question,document,file,answer,evidence\nPets?,,lease.pdf,no,Pets are not\n\
                When?,the ferry.html,,noon,\nWhen?,At noon.,gone.pdf,noon,\nWho?,gone.pdf,,me,";
    std::fs::write(sets.join("in.csv"), rows).unwrap();
    let run = data(folder.path(), &["sets/in.csv"], None);

    assert_eq!(labels(&run), json!([[["no"], ["Pets are not allowed."]], [["noon"], []], [["noon"], []]]));
    assert_eq!(run.samples[1]["documents"], json!([{"title": "the ferry.html", "text": FERRY}]));
    assert_eq!(run.samples[2]["documents"][0]["text"], "At noon.");
    assert!(run.stderr.contains("line 5: sets/gone.pdf") && run.stderr.contains("no text on page 2"), "{}", run.stderr);
}

#[test]
fn bad_rows_are_named_by_line_and_an_empty_answer_is_reported() {
    let rows = [
        "question,document,answer,evidence\n\nWho?,\"One.\nTwo.\",,",
        "When?,At noon.",
        "When?,At noon, or later.,noon,At noon",
        "When?,At noon.,noon,At dusk.",
        "When?,At noon.,,At noon.",
        "When?,At noon.,noon,\"At noon.\nWhere?,Here.,here",
    ];
    let run = convert(rows.join("\n"));
    assert_eq!(labels(&run), json!([[[], []]]));
    let causes =
        ["5: it has no answer", "6: it has 5 cells", "7: its evidence", "8: it has evidence", "9: a quotation mark"];
    for cause in causes {
        assert!(run.stderr.contains(&format!("in, line {cause}")), "{}", run.stderr);
    }
    assert!(run.stderr.contains("the document does not say: 1") && run.stdout.contains("skipped: 5"));

    let run =
        convert("{\"question\": \"cut\n{\"question\": \"When?\", \"document\": \"At noon.\", \"answer\": \"noon\"}");
    assert!(run.samples.len() == 1 && run.stderr.contains("line 1: not valid JSON"), "{}", run.stderr);
}

#[test]
fn a_file_with_nothing_usable_is_an_error_that_names_the_cause() {
    let cases: [(&[u8], &str); 7] = [
        (b" \n", "it is empty"),
        (b"name,age\n", "no row names the columns"),
        (b"question,document,answer\n", "no usable record"),
        (b"[\n{\"question\": \"Why?\",\n", "line 3 is not valid JSON"),
        (b"question,document,answer\n\xE9\x97\xAE\xE9\xA2", "line 2, is not UTF-8"),
        (b"PAR1 and no more", "cannot read it as Parquet"),
        (b"{\"ear_sample\": 2}", "version 2"),
    ];
    for (content, cause) in cases {
        let run = convert(content);
        assert!(run.samples.is_empty() && run.stderr.contains(cause), "{}", run.stderr);
    }
}

#[test]
fn padding_is_seeded_and_a_pool_too_small_leaves_the_earlier_file() {
    let folder = TempDir::new().unwrap();
    let padded = |range, seed| {
        data(folder.path(), &["--tables", "200", "--limit", "9", "--context-tokens", range, "--seed", seed], None)
    };
    let first = padded("2K..4K", "1");
    let figures: Vec<usize> = first.stdout.split([' ', ',']).filter_map(|word| word.parse().ok()).collect();
    assert!(first.samples.len() == 9 && matches!(figures[..], [2048..=4096, 2048..=4096]), "{}", first.stdout);
    assert!(first.samples != padded("2K..4K", "2").samples && first.samples == padded("2K..4K", "1").samples);

    assert!(padded("1000K", "1").stderr.contains("of 1024000 tokens"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    std::fs::rename(folder.path().join("out.jsonl"), folder.path().join("in")).unwrap();
    assert_eq!(data(folder.path(), &["in"], None).samples, first.samples);
    assert!(data(folder.path(), &["in", "--out", "./in"], None).stderr.contains("would overwrite"));
}

/// Serves the fixtures under the hub's names, on loopback.
fn hub() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let body = hub_file(head[0].split(' ').nth(1).unwrap());
            let (status, body) = body.map_or((404, Vec::new()), |body| (200, body));
            write!(stream, "HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len())
                .unwrap();
            stream.write_all(if head[0].starts_with("HEAD") { &[] } else { &body }).unwrap();
        }
    });
    url
}

fn hub_file(path: &str) -> Option<Vec<u8>> {
    if path.starts_with("/api/datasets/") {
        return Some(json!({"sha": COMMIT}).to_string().into());
    }
    let fixture = match path.strip_prefix("/datasets/")?.split_once(&format!("/resolve/{COMMIT}/"))? {
        ("rajpurkar/squad_v2", "squad_v2/validation-00000-of-00001.parquet") => "squad2.parquet",
        (
            "hotpotqa/hotpot_qa",
            "distractor/train-00000-of-00002.parquet" | "distractor/train-00001-of-00002.parquet",
        ) => "hotpotqa.parquet",
        ("xanhho/2WikiMultihopQA", "dev.parquet") => "2wiki.parquet",
        ("zai-org/LongBench", "data.zip") => "longbench.zip",
        ("vtllms/sealqa", file) => file,
        _ => return None,
    };
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(fixture)).ok()
}

#[test]
fn sets_download_by_name_and_then_come_from_the_cache() {
    let (folder, hub) = (TempDir::new().unwrap(), hub());
    let (hops, unmarked) =
        (json!([["900"], ["The ferry sails to Olvmere.", "It has 900 houses."]]), json!([["noon"], []]));
    let sets = [
        ("squad2:validation", json!([[["noon"], ["It leaves at noon."]], [[], []]])),
        ("hotpotqa", json!([hops, hops])),
        ("2wiki:dev", json!([hops])),
        ("longbench/qasper", json!([unmarked])),
        ("sealqa/seal-hard", json!([unmarked, [["900"], []]])),
        ("sealqa/seal-0", json!([unmarked])),
    ];
    for endpoint in [Some(hub.as_str()), None] {
        for (name, expected) in &sets {
            assert_eq!(labels(&data(folder.path(), &[name], endpoint)), *expected, "{name}");
        }
    }
    let refusal = |name, endpoint| data(folder.path(), &[name], endpoint).stderr;
    assert!(refusal("musique", Some(&hub)).contains("404"));
    assert!(refusal("musique", None).contains("HF_HUB_OFFLINE"));
    assert!(refusal("musique:test", None).contains("only train, validation"));
    assert!(refusal("nothing.csv", None).contains("does not exist"));
}

#[test]
fn a_pair_of_files_names_each_bad_record_and_a_missing_half() {
    let folder = TempDir::new().unwrap();
    let write = |name, lines: &[Value]| write_lines(folder.path(), name, lines);
    let asked = |id, document, answers: &[&str], evidence| json!({"id": id, "document": document, "question": "When?", "answers": answers, "evidence": [evidence]});
    let questions = [
        asked("good", "ferry", &["noon"], "at noon"),
        asked("lost", "bus", &["noon"], "at noon"),
        asked("false", "ferry", &["dawn"], "at dawn"),
        asked("mute", "ferry", &[], "at noon"),
    ];
    write("own.questions.jsonl", &questions);
    let alone = data(folder.path(), &["own.questions.jsonl"], None);
    assert!(
        alone.samples.is_empty() && alone.stderr.contains("own.documents.jsonl does not exist"),
        "{}",
        alone.stderr
    );

    let ferry = json!({"id": "ferry", "title": "Ferry", "text": FERRY});
    write("own.documents.jsonl", &[ferry.clone(), ferry, json!({"id": "blank", "text": " "})]);
    let run = data(folder.path(), &["own.questions.jsonl"], None);
    assert_eq!(labels(&run), json!([[["noon"], ["It leaves at noon."]]]));
    assert_eq!(run.samples[0]["documents"], json!([{"title": "Ferry", "text": FERRY}]));
    for cause in [
        "line 2, id ferry: an earlier document has the same id",
        "line 3, id blank: its text is empty",
        "line 2, id lost: its document \"bus\" is not in",
        "line 3, id false: its evidence \"at dawn\" is not in its document",
        "line 4, id mute: it has evidence, but no answer",
    ] {
        assert!(run.stderr.contains(cause), "{}", run.stderr);
    }
    assert!(run.stdout.contains("skipped: 5"), "{}", run.stdout);
    let over = data(folder.path(), &["own.questions.jsonl", "--out", "own.documents.jsonl"], None);
    assert!(over.stderr.contains("would overwrite own.documents.jsonl"), "{}", over.stderr);
}

#[test]
fn only_a_teachers_right_replies_give_their_analysis_and_reasoning() {
    let folder = TempDir::new().unwrap();
    let write = |name, lines: &[Value]| write_lines(folder.path(), name, lines);
    let ids = ["right", "wrong", "astray", "cut", "unasked", "another number"];
    write("in", &ids.map(|id| json!({"id": id, "question": "When?", "document": FERRY, "answer": "noon"})));
    let reply = |id, question, f1, recall, cut| {
        let scores = json!({"f1": f1, "evidence_recall": recall, "cut_rate": cut});
        json!({
            "id": id, "question": question, "analysis": "Needed: the time. Found: noon.",
            "reasoning": "It leaves then.", "scores": scores,
            "gold": ["12 noon"], "answer": if id == "another number" { "11 noon" } else { "at 12 noon" },
        })
    };
    let replies = [
        reply("right", "When?", 67, 100, 0),
        reply("wrong", "When?", 20, 100, 0),
        reply("astray", "When?", 100, 0, 0),
        reply("cut", "When?", 100, 100, 100),
        reply("unasked", "Where?", 100, 100, 0),
        reply("another number", "When?", 50, 100, 0),
    ];
    write("replies", &replies);
    let taught = data(folder.path(), &["in", "--teacher-replies", "replies"], None).samples;
    let told = taught.iter().map(|sample| json!([sample["id"], sample["analysis"], sample["reasoning"]]));
    assert_eq!(Vec::from_iter(told), [json!(["right", "Needed: the time.", "It leaves then."])]);
    assert_eq!(convert(taught[0].to_string()).samples, taught);

    write("others", &replies[1..]);
    for (file, cause) in [("others", "no question of in has a right reply"), ("in", "not a file of `eval --replies`")] {
        let run = data(folder.path(), &["in", "--teacher-replies", file], None);
        assert!(run.samples.is_empty() && run.stderr.contains(cause), "{}", run.stderr);
    }
}
