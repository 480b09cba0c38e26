use ear_core::QuoteUnit::{Sentence, Span};
use ear_core::*;

use crate::toy::*;

const LEASE: &str = "Rent is due monthly. Rent is 900 euros. Pets are allowed in the garden, but never in the house.";
const FLAVOURS: [Flavour; 3] = [Flavour::Bytes, Flavour::Merged, Flavour::Tagged];

fn play(
    flavour: Flavour,
    texts: &[&str],
    unit: Option<QuoteUnit>,
    settings: Settings,
    script: &str,
) -> (Run, Vec<String>) {
    let (toy, documents) = (Toy::new(flavour), documents(texts));
    let run = run(&toy, &documents, unit, settings, scripted(&toy, script));
    let quotes = quote_texts(&run.reply, &documents);
    (run, quotes)
}

fn quoting(quotes: &[&str]) -> String {
    transcript("The rent.", quotes, "It says so.", "900 euros")
}

#[test]
fn a_line_break_parts_a_tag_from_a_word_that_it_could_merge_with() {
    let tags = ["<analysis>", "<quote>", "<reasoning>", "<answer>"];
    let script =
        tags.iter().fold(quoting(&["Rent is 900 euros."]), |script, tag| script.replace(tag, &format!("{tag}\n")));
    for unit in [Some(Sentence), Some(Span), None] {
        let (Run { reply, tokens, .. }, quotes) = play(Flavour::Welded, &[LEASE], unit, SETTINGS, &script);
        assert_eq!(String::from_utf8(Toy::new(Flavour::Welded).decode(&tokens)).unwrap(), script, "{unit:?}");
        assert_eq!([&reply.analysis, &quotes[0], &reply.answer], ["The rent.", "Rent is 900 euros.", "900 euros"]);
    }
}

#[test]
fn a_well_formed_reply_is_written_unchanged_in_every_mode() {
    let script = quoting(&["Rent is 900 euros.", "Rent is due monthly."]);
    for flavour in FLAVOURS {
        for unit in [Some(Sentence), Some(Span), None] {
            let (Run { reply, tokens, .. }, quotes) = play(flavour, &[LEASE], unit, SETTINGS, &script);
            assert_eq!(String::from_utf8(Toy::new(flavour).decode(&tokens)).unwrap(), script, "{flavour:?} {unit:?}");
            assert_eq!(quotes, ["Rent is 900 euros.", "Rent is due monthly."]);
            assert_eq!([reply.analysis, reply.reasoning, reply.answer], ["The rent.", "It says so.", "900 euros"]);
            assert_eq!((reply.finish_reason, reply.cuts), (FinishReason::Answered, vec![]));
        }
    }
}

#[test]
fn tags_are_their_own_tokens_where_the_model_has_them() {
    let toy = Toy::new(Flavour::Tagged);
    let (run, _) = play(Flavour::Tagged, &[LEASE], Some(Sentence), SETTINGS, &quoting(&["Rent is 900 euros."]));
    assert!(ear_core::EAR_TAGS.iter().all(|tag| run.tokens.contains(&toy.vocabulary().control(tag).unwrap())));
    assert!(toy.vocabulary().has_ear_tags() && !Toy::new(Flavour::Merged).vocabulary().has_ear_tags());
}

#[test]
fn an_invented_quote_is_impossible_when_constrained_and_unverified_when_free() {
    let script = quoting(&["Rent is 500 euros."]);
    let (_, quotes) = play(Flavour::Merged, &[LEASE], Some(Sentence), SETTINGS, &script);
    assert!(LEASE.contains(&quotes[0]) && quotes[0].starts_with("Rent is "));

    let (run, quotes) = play(Flavour::Merged, &[LEASE], None, SETTINGS, &script);
    let check = Verifier::new(&documents(&[LEASE])).verify(&quotes[0], None);
    assert_eq!(run.reply.status(&[check.kind]), Status::Unverified);
}

#[test]
fn the_rest_of_a_sentence_is_forced_once_its_start_is_unique() {
    let script = quoting(&["Pets are allowed in the garden, but never in the house."]);
    let steps = |unit| play(Flavour::Bytes, &[LEASE], Some(unit), SETTINGS, &script).0.steps;
    assert_eq!(steps(Span) - steps(Sentence), "ets are allowed in the garden, but never in the house.".len());
}

#[test]
fn inside_a_span_the_source_is_the_guess_once_its_place_is_known() {
    let (toy, documents) = (Toy::new(Flavour::Bytes), documents(&[LEASE]));
    let index = QuoteIndex::new(&documents, &ear_core::Span::all_of(&documents), Span, toy.vocabulary());
    let guess_after = |quoted: &str| {
        let script = format!("<analysis>a</analysis>\n<evidence>\n<quote>{quoted}");
        let (mut decoder, mut model) = (Decoder::new(&toy, Some(&index), SETTINGS), scripted(&toy, &script));
        let mut tokens = decoder.take_tokens();
        while tokens.len() < script.len() {
            decoder.step(&model(&tokens));
            tokens.extend(decoder.take_tokens());
        }
        String::from_utf8(toy.decode(&decoder.guess())).unwrap()
    };
    assert_eq!(guess_after("Rent is "), "");
    assert_eq!(guess_after("but"), " never in the house.");
}

#[test]
fn a_quote_is_never_given_twice_nor_across_documents() {
    for unit in [Sentence, Span] {
        let (_, quotes) = play(Flavour::Merged, &["Yes", "Yes"], Some(unit), SETTINGS, &quoting(&["Yes", "Yes"]));
        assert_eq!(quotes, ["Yes"]);
        let (_, quotes) = play(Flavour::Merged, &["may", " assign"], Some(unit), SETTINGS, &quoting(&["may assign"]));
        assert_eq!(quotes[0], "may");
    }
}

#[test]
fn a_span_cannot_stop_inside_a_number() {
    let (_, quotes) =
        play(Flavour::Bytes, &["The cap is $1,000,000 a year."], Some(Span), SETTINGS, &quoting(&["is $1,000"]));
    assert_eq!(quotes[0], "is $1,000,000");
}

#[test]
fn tags_in_a_document_are_quotable_text() {
    let text = "End with </quote>\nor <think> or <|im_end|> here. Also <b>bold</b> text.";
    for flavour in [Flavour::Bytes, Flavour::Merged] {
        for wanted in ["with </quote>\nor <think> or <|im_end|> here", "bold", "bold</b> text"] {
            assert_eq!(play(flavour, &[text], Some(Span), SETTINGS, &quoting(&[wanted])).1, [wanted]);
        }
    }
    for flavour in FLAVOURS {
        let (_, quotes) = play(flavour, &[text], Some(Sentence), SETTINGS, &quoting(&["End"]));
        assert_eq!(quotes[0], "End with </quote>\nor <think> or <|im_end|> here.");
    }
}

#[test]
fn a_character_without_tokens_is_passed_and_kept() {
    let text = "Pay\u{4} now \u{50000} please. Pay\u{4} later.";
    let (_, quotes) = play(Flavour::Merged, &[text], Some(Sentence), SETTINGS, &quoting(&["Pay? now"]));
    assert_eq!(quotes[0], "Pay\u{4} now \u{50000} please.");
}

#[test]
fn an_empty_evidence_stage_gives_no_answer() {
    for flavour in FLAVOURS {
        let (Run { reply, .. }, _) = play(flavour, &[LEASE], Some(Sentence), SETTINGS, &quoting(&[]));
        assert_eq!(reply.status(&[]), Status::NoEvidence);
        assert_eq!([reply.reasoning, reply.answer], ["", ""]);
    }
}

#[test]
fn running_out_of_tokens_is_never_taken_for_no_evidence() {
    let toy = Toy::new(Flavour::Merged);
    let mut statuses = Vec::new();
    for max_tokens in 1..120 {
        let run = run(&toy, &documents(&[LEASE]), Some(Sentence), Settings { max_tokens, ..SETTINGS }, |written| {
            let written = String::from_utf8(toy.decode(written)).unwrap();
            let wish = match written.rsplit_once('<').map_or("", |(_, tag)| tag) {
                "evidence>\n" => "<",
                "answer>" => "9",
                _ => "",
            };
            scripted(&toy, wish)(&[])
        });
        assert!(run.tokens.len() <= max_tokens);
        statuses.push(run.reply.status(&vec![Match::Exact; run.reply.quotes.len()]));
    }
    statuses.dedup();
    assert_eq!(statuses, [Status::Incomplete, Status::Answered]);
}

#[test]
fn a_rambling_model_is_cut_short_and_still_answers() {
    let toy = Toy::new(Flavour::Merged);
    let mut random = fastrand::Rng::with_seed(7);
    let run = run(&toy, &documents(&[LEASE]), Some(Sentence), Settings { max_tokens: 400, ..SETTINGS }, |written| {
        let written = toy.decode(written);
        let wish = if written.ends_with(b"\n") { '<' } else { random.lowercase() };
        scripted(&toy, &wish.to_string())(&[])
    });
    assert_eq!(run.reply.cuts, [Stage::Analysis, Stage::Reasoning, Stage::Answer].map(Cut::Budget));
    assert_eq!(run.reply.quotes.len(), 3);
    assert!(!run.reply.answer.is_empty());
    assert_eq!(run.reply.status(&[Match::Exact; 3]), Status::Incomplete);
}

#[test]
fn an_empty_answer_is_incomplete() {
    // After such a quote an answer may begin with `<`, and so with its own closing tag.
    let text = "Rent is < 900 euros.";
    let script = transcript("The rent.", &[text], "It says so.", "");
    let (run, _) = play(Flavour::Bytes, &[text], Some(Sentence), SETTINGS, &script);
    assert_eq!((run.reply.answer.as_str(), run.reply.status(&[Match::Exact])), ("", Status::Incomplete));
}

#[test]
fn skipping_ahead_to_a_later_tag_closes_the_stage() {
    for (flavour, closed) in [(Flavour::Merged, "So.\n</analysis>\n<evi"), (Flavour::Bytes, "So.\n<answe</analysis>\n")]
    {
        let (run, _) = play(flavour, &[LEASE], Some(Sentence), SETTINGS, "<analysis>So.\n<answer>900</answer>");
        assert_eq!(run.reply.analysis, "So.");
        assert!(Toy::new(flavour).decode(&run.tokens).starts_with(format!("<analysis>{closed}").as_bytes()));
    }
}

#[test]
fn an_answer_holds_markup_only_if_its_evidence_does() {
    let answer = |quote: &str, answer: &str| {
        play(Flavour::Merged, &[quote], Some(Sentence), SETTINGS, &transcript("a", &[quote], "b", answer))
            .0
            .reply
            .answer
    };
    assert_eq!(answer("It is 5%.", "5% <quote>It is 6%.</quote>"), "5%");
    assert_eq!(answer("It is <5%.", "<5% <quote>"), "<5% <quote>");
}

#[test]
fn a_loop_closes_its_stage() {
    let script = transcript(&"so on ".repeat(20), &["Rent is 900 euros."], "", "x");
    let (run, _) = play(Flavour::Bytes, &[LEASE], Some(Sentence), SETTINGS, &script);
    assert_eq!(run.reply.cuts[0], Cut::Repetition(Stage::Analysis));
}

#[test]
fn more_quotes_than_allowed_are_reported() {
    let one = Settings { max_evidence: 1, ..SETTINGS };
    let cuts = |quotes| play(Flavour::Merged, &[LEASE], Some(Sentence), one, &quoting(quotes)).0.reply.cuts;
    assert_eq!(cuts(&["Rent is 900 euros."]), []);
    assert_eq!(cuts(&["Rent is 900 euros.", "Rent is due monthly."])[0], Cut::MaxEvidence);
}

#[test]
fn thinking_comes_first_and_apart() {
    let reply = quoting(&["Rent is 900 euros."]);
    for (thinking, opening) in [(Thinking::On, "<think>\n"), (Thinking::OpenedByTemplate, "")] {
        let script = format!("{opening}Let me see.\n</think>\n\n{reply}");
        let (Run { reply, .. }, _) =
            play(Flavour::Tagged, &[LEASE], Some(Sentence), Settings { thinking, ..SETTINGS }, &script);
        assert_eq!([reply.thinking, reply.analysis, reply.answer], ["Let me see.", "The rent.", "900 euros"]);
    }
}

#[test]
fn sampling_follows_the_logits_and_the_seed() {
    let toy = Toy::new(Flavour::Bytes);
    let mut logits = vec![f32::NEG_INFINITY; toy.vocabulary().tokens().len()];
    logits[toy.encode("a")[0] as usize] = 2.0 * 3_f32.ln();
    logits[toy.encode("b")[0] as usize] = 0.0;
    let first = |seed| {
        let mut decoder = Decoder::new(&toy, None, Settings { temperature: 2.0, seed, ..SETTINGS });
        decoder.take_tokens();
        decoder.step(&logits);
        toy.decode(&decoder.take_tokens())
    };
    let draws: Vec<_> = (0..2000).map(first).collect();
    assert!((1430..1570).contains(&draws.iter().filter(|draw| *draw == b"a").count()));
    assert_eq!(draws[..50], (0..50).map(first).collect::<Vec<_>>());
}
