//! Where the hub keeps the sets that can be asked for by name.

use anyhow::{bail, ensure};

pub const NAMES: &str = "squad, squad2, xquad/LANGUAGE, cmrc2018, musique, musique-full, hotpotqa, 2wiki, \
    longbench/TASK, longbench-v2, sealqa/seal-0, sealqa/seal-hard and sealqa/longseal";

const XQUAD_LANGUAGES: [&str; 12] = ["ar", "de", "el", "en", "es", "hi", "ro", "ru", "th", "tr", "vi", "zh"];
/// LongBench's other tasks are summaries, code and the like.
const LONGBENCH_TASKS: [&str; 8] =
    ["2wikimqa", "dureader", "hotpotqa", "multifieldqa_en", "multifieldqa_zh", "musique", "narrativeqa", "qasper"];

#[derive(Default)]
pub struct Set {
    pub repository: &'static str,
    pub files: Vec<String>,
    /// The file to read inside a ZIP archive.
    pub member: Option<String>,
    /// A file of questions without documents, which picks among the samples.
    pub questions: Option<&'static str>,
}

/// `source` is `NAME` or `NAME:SPLIT`; the split is by default the first that the set has.
pub fn find(source: &str) -> anyhow::Result<Option<Set>> {
    let (name, split) = source.split_once(':').map_or((source, None), |(name, split)| (name, Some(split)));
    let (family, part) = name.split_once('/').unwrap_or((name, ""));
    let (splits, parts): (&[&str], &[&str]) = match family {
        "squad" | "squad2" | "musique" | "musique-full" | "hotpotqa" | "2wiki" => (&["train", "validation"], &[""]),
        "cmrc2018" => (&["train", "validation", "test"], &[""]),
        "xquad" => (&["validation"], &XQUAD_LANGUAGES),
        "longbench" => (&["test"], &LONGBENCH_TASKS),
        "longbench-v2" => (&["test"], &[""]),
        "sealqa" => (&["test"], &["seal-0", "seal-hard", "longseal"]),
        _ => return Ok(None),
    };
    match parts {
        _ if parts.contains(&part) => {}
        [""] => return Ok(None),
        _ => bail!("{source} is no file, and {family}/ must be followed by one of {}", parts.join(", ")),
    }
    let split = split.map_or(splits[0], |split| if split == "dev" { "validation" } else { split });
    ensure!(splits.contains(&split), "{name} has no split {split}, only {}", splits.join(", "));

    let short = if split == "train" { "train" } else { "dev" };
    let set = |repository, file: &str| Set { repository, files: vec![file.to_owned()], ..Set::default() };
    let shards = |repository, folder: &str, count: usize| {
        let files = (0..count).map(|shard| format!("{folder}/{split}-{shard:05}-of-{count:05}.parquet")).collect();
        Set { repository, files, ..Set::default() }
    };
    Ok(Some(match family {
        "squad" => shards("rajpurkar/squad", "plain_text", 1),
        "squad2" => shards("rajpurkar/squad_v2", "squad_v2", 1),
        "xquad" => shards("google/xquad", &format!("xquad.{part}"), 1),
        "cmrc2018" => shards("hfl/cmrc2018", "data", 1),
        "hotpotqa" => shards("hotpotqa/hotpot_qa", "distractor", if split == "train" { 2 } else { 1 }),
        "musique" => set("dgslibisey/MuSiQue", &format!("musique_ans_v1.0_{short}.jsonl")),
        "musique-full" => set("voidful/MuSiQue", &format!("musique_full_v1.0_{short}.jsonl")),
        "2wiki" => set("xanhho/2WikiMultihopQA", &format!("{short}.parquet")),
        "longbench" => Set { member: Some(format!("data/{part}.jsonl")), ..set("zai-org/LongBench", "data.zip") },
        "longbench-v2" => set("zai-org/LongBench-v2", "data.json"),
        // Only LongSeal comes with documents. It asks Seal-Hard's questions, which include Seal-0's.
        _ => Set {
            questions: (part == "seal-0").then_some("seal-0.parquet"),
            ..set("vtllms/sealqa", "longseal.parquet")
        },
    }))
}
