//! Questions on one document that read their passages together.

use super::*;

const SUBJECTS: [&str; 6] = ["deposit", "garden", "heating", "parking", "keys", "押金"];

/// Each clause is a passage, on the subjects that it is given.
fn lease(clauses: &[Vec<&str>]) -> String {
    let clause = |(number, subjects): (usize, &Vec<&str>)| {
        format!("Clause {number} covers {}. {}\n\n", subjects.join(", "), WEATHER.repeat(20).trim_end())
    };
    clauses.iter().enumerate().map(clause).collect()
}

fn shared(planner: &Planner, document: Document, questions: &[Question], prompting: Prompting) -> Vec<SharedReading> {
    planner.shared_readings(questions, document, None, planner.tokenizer.count(document.text), prompting)
}

fn with_passages(question: &Question, passages: &[Span]) -> Question {
    let mut question = question.clone();
    question.shared_passages = passages.to_vec();
    question
}

fn overlapping() -> String {
    lease(&[vec!["deposit"], vec!["deposit", "keys"], vec!["keys"], vec!["garden"], vec!["heating"], vec!["parking"]])
}

#[test]
fn only_questions_that_read_much_the_same_and_begin_alike_share() {
    let texts = [overlapping()];
    let document = documents(&texts)[0];
    let groups = |planner, asked: [&str; 3], reading, read_budget| {
        let questions = asked.map(|text| question(text, reading));
        let readings = shared(planner, document, &questions, Prompting { read_budget, ..PROMPTING });
        Vec::from_iter(readings.into_iter().map(|reading| reading.questions))
    };
    let (asked, apart) = (["Deposit?", "Garden?", "Keys?"], [[0], [1], [2]]);
    assert_eq!(groups(&PLANNER, asked, ReadingMode::Auto, 300), [vec![1], vec![0, 2]]);
    assert_eq!(groups(&PLANNER, asked, ReadingMode::Auto, 3000), apart, "all of it is read anyway");
    assert_eq!(groups(&PLANNER, asked, ReadingMode::Whole, 300), apart);
    assert_eq!(groups(&PLANNER, asked, ReadingMode::Agent, 300), apart);

    let (asked, with_examples) = (["Deposit?", "Garden?", "keys 有几把钥匙呢？"], planner_with_examples());
    assert_eq!(groups(&PLANNER, asked, ReadingMode::Auto, 300), [vec![1], vec![0, 2]]);
    assert_eq!(groups(&with_examples, asked, ReadingMode::Auto, 300), apart, "each language has its examples");
}

#[test]
fn passages_that_do_not_fit_or_are_not_in_the_text_are_not_added() {
    let texts = [overlapping() + "押金"];
    let (documents, asked, end) = (documents(&texts), question("Garden?", ReadingMode::Auto), texts[0].len());
    let passages_with = |planner: &Planner, added: &[Span]| {
        plan_on(planner, &documents, &with_passages(&asked, added), PROMPTING).unwrap().prompt_plan.passages
    };
    let (own, all) = (passages_with(&PLANNER, &[]), [Span::new(0, 0..end)]);
    assert_eq!((passages_with(&PLANNER, &all), passages_with(&planner(700), &all)), (all.to_vec(), own.clone()));
    for stray in [Span::new(0, 0..end + 1), Span::new(0, 0..end - 1), Span::new(1, 0..1)] {
        assert_eq!(passages_with(&PLANNER, &[stray]), own);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn those_that_share_lose_nothing_of_their_own_and_have_one_prefix(
        clauses in prop::collection::vec(prop::sample::subsequence(&SUBJECTS, 1..3), 4..16),
        asked in prop::collection::vec(prop::sample::select(&SUBJECTS), 1..8),
        read_budget in 150..500_usize,
    ) {
        let (texts, prompting) = ([lease(&clauses)], Prompting { read_budget, best_sentences: 1, ..PROMPTING });
        let documents = documents(&texts);
        let questions = Vec::from_iter(asked.iter().map(|text| question(text, ReadingMode::Auto)));
        let readings = shared(&PLANNER, documents[0], &questions, prompting);
        let mut all = Vec::from_iter(readings.iter().flat_map(|reading| reading.questions.clone()));
        all.sort_unstable();
        prop_assert_eq!(all, Vec::from_iter(0..questions.len()));

        for SharedReading { questions: members, passages } in readings {
            let mut prefixes = Vec::new();
            for question in members.iter().map(|&at| &questions[at]) {
                let [alone, together] = [question, &with_passages(question, &passages)]
                    .map(|question| plan_on(&PLANNER, &documents, question, prompting).unwrap());
                let PromptPlan { passages: read, tokens_read, prompt, .. } = together.prompt_plan;
                prop_assert!(alone.prompt_plan.passages.iter().all(|&own| read.iter().any(|span| span.holds(own))));
                prop_assert_eq!(alone.best_sentences, together.best_sentences);
                // Joining two passages adds the blank between them.
                prop_assert!(tokens_read <= 2 * (read_budget + clauses.len()));
                prop_assert!(members.len() > 1 || prompt.tokens == alone.prompt_plan.prompt.tokens);
                prefixes.push(prompt.tokens[..prompt.shared].to_vec());
            }
            prop_assert!(prefixes.iter().all(|prefix| *prefix == prefixes[0]));
        }
    }
}
