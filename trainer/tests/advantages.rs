//! `ear-trainer advantages`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

/// Worked groups, each with what the three algorithms give at their defaults.
const CASES: &str = include_str!("fixtures/advantages.jsonl");

fn start(arguments: &str) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ear-trainer"));
    command.current_dir(env!("CARGO_MANIFEST_DIR")).args(["advantages", "--algorithm"]).args(arguments.split(' '));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Each line's advantages, and the error if it failed.
fn run(arguments: &str, input: &[u8]) -> (Vec<Value>, Option<String>) {
    let mut child = start(arguments);
    // It may refuse before it has read everything.
    _ = child.stdin.take().unwrap().write_all(input);
    let output = child.wait_with_output().unwrap();
    let lines = output.stdout.lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let error = (!output.status.success()).then(|| String::from_utf8(output.stderr).unwrap());
    (lines.map(|line| line["advantages"].clone()).collect(), error)
}

/// Every turn of the worked groups, in a row.
fn flat(arguments: &str) -> Vec<f64> {
    let (groups, error) = run(arguments, CASES.as_bytes());
    assert_eq!(error, None);
    serde_json::from_value::<Vec<Vec<Vec<f64>>>>(groups.into()).unwrap().concat().concat()
}

fn is_close(a: &[f64], b: &[f64]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| (a - b).abs() < 2e-6)
}

#[test]
fn the_worked_groups_come_out_as_expected() {
    for algorithm in ["grpo", "planpo", "beacon"] {
        let (found, error) = run(&format!("{algorithm} --alpha 0.1 tests/fixtures/advantages.jsonl"), b"");
        assert_eq!((found.len(), error), (4, None));
        for (found, case) in found.into_iter().zip(CASES.lines()) {
            let expected = serde_json::from_str::<Value>(case).unwrap()["expected"][algorithm].clone();
            let [a, b] = [found, expected].map(|group| serde_json::from_value::<Vec<Vec<f64>>>(group).unwrap());
            assert!(a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| is_close(a, b)), "{algorithm}: {a:?} {b:?}");
        }
    }
}

#[test]
fn each_setting_weighs_its_own_term() {
    let planpo = [("", 1.0), (" --alpha 0.3", 3.0), (" --progress 0.5", 0.75), (" --progress 1 --last-alpha 0", 0.0)];
    let beacon =
        [(" --lambda 0.5", 0.5), (" --milestone-reward 1", 0.1), (" --gamma 1", 0.0), (" --drop-milestones 1", 0.0)];
    for (algorithm, terms, settings) in
        [("planpo", ["episode", "turn"], planpo), ("beacon", ["trajectory", "segment"], beacon)]
    {
        let [whole, turn] = terms.map(|term| flat(&format!("{algorithm} --only {term}")));
        assert!([&whole, &turn].iter().all(|term| term.iter().any(|value| value.abs() > 0.1)));
        for (setting, weight) in settings {
            let expected: Vec<f64> = whole.iter().zip(&turn).map(|(whole, turn)| whole + weight * turn).collect();
            assert!(is_close(&flat(&format!("{algorithm}{setting}")), &expected), "{algorithm}{setting}");
        }
    }
    // The first group has a lone success, of three turns.
    assert_eq!(flat("planpo --among successes --only episode")[..12], [0.0; 12]);
    let scattered = |seed| flat(&format!("beacon --random-milestones --seed {seed}"));
    assert!(scattered(1) == scattered(1) && scattered(1) != scattered(2));

    for (arguments, cause) in
        [("beacon --gamma 1.5", "0 to 1"), ("planpo --alpha nan", "from 0"), ("grpo --only turn", "--only")]
    {
        assert!(run(arguments, b"").1.unwrap().contains(cause), "{arguments}");
    }
    assert!(run("grpo absent.jsonl", b"").1.unwrap().contains("cannot read absent.jsonl"));
}

#[test]
fn a_group_is_answered_before_the_next_is_sent() {
    let mut child = start("grpo -");
    let (mut input, mut output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for case in CASES.lines() {
        writeln!(input, "{case}").unwrap();
        assert!(output.next().unwrap().unwrap().starts_with("{\"advantages\":[["));
    }
    drop(output);
    // Another test's child holds a copy of the pipe until its exec, so the first writes may still find a reader.
    assert!((0..10_000).any(|_| input.write_all(CASES.as_bytes()).is_err()), "it goes on with no reader");
    assert!(child.wait().unwrap().success(), "a reader that has had enough is no error");
}

#[test]
fn a_malformed_line_is_refused_by_its_number_and_a_windows_file_is_not() {
    let windows = format!("\u{FEFF}{}", CASES.replace('\n', "\r\n \r\n"));
    assert_eq!(run("beacon", windows.trim_end().as_bytes()), run("beacon", CASES.as_bytes()));

    let good = json!({"rollouts": [{"reward": 1, "success": true, "turns": [{"tokens": 2, "milestone": false}]}]});
    let with = |pointer: &str, value: Value| {
        let mut group = good.clone();
        *group.pointer_mut(pointer).unwrap() = value;
        group.to_string().into_bytes()
    };
    for (line, cause) in [
        (b"{\"rollouts\": [".to_vec(), "EOF"),
        (format!("{good}{good}").into_bytes(), "trailing characters at column"),
        (b"[]".to_vec(), "not a JSON object"),
        (b"\xFF\xFE{\0".to_vec(), "not UTF-8"),
        (vec![b' '; 64 << 20], "longer than 64 MiB"),
        (with("/rollouts", json!([])), "rollouts: it is empty"),
        (with("/rollouts/0/turns", json!([])), "rollouts[0].turns: it is empty"),
        (with("/rollouts/0/reward", json!("1")), "rollouts[0].reward: invalid type"),
        (with("/rollouts/0/reward", json!(-1e300)), "rollouts[0].reward: -1e300"),
        (with("/rollouts/0/turns/0/tokens", json!(0)), "rollouts[0].turns[0].tokens: invalid value"),
        (with("/rollouts/0/turns/0", json!({"tokens": 2})), "missing field `milestone`"),
    ] {
        let (done, error) =
            run("planpo", &[format!("{good}\n\n").as_bytes(), &line, format!("\n{good}").as_bytes()].concat());
        let error = error.unwrap();
        assert!(done.len() == 1 && error.contains("line 3: ") && error.contains(cause), "{error}");
    }
}
