//! Reads a remote judge's reply. JSON is never picked out of prose, where it may be a quote's own.

use serde_json::Value;

/// Exactly `count` whole numbers from 1 to 5.
pub fn scores(reply: &str, count: usize) -> Option<Vec<f32>> {
    let score = |value: &Value| value.as_f64().filter(|score| score.fract() == 0.0 && (1.0..=5.0).contains(score));
    let scores = field(reply, "scores")?;
    scores.as_array().filter(|scores| scores.len() == count)?.iter().map(|value| Some(score(value)? as f32)).collect()
}

pub fn agreement(reply: &str) -> Option<bool> {
    field(reply, "agrees")?.as_bool()
}

/// The reply after any thinking, or the one code block in it, as an object with `name` or as the bare value.
fn field(reply: &str, name: &str) -> Option<Value> {
    // The chat template may have opened the block, so only its end is sure to be here.
    let reply = reply.rsplit("</think>").next().filter(|rest| !rest.contains("<think>"))?;
    let text = match reply.split("```").collect::<Vec<_>>()[..] {
        [whole] => whole,
        [_, fenced, _] => fenced.trim_start_matches("json").trim_start_matches("JSON"),
        _ => return None,
    };
    match serde_json::from_str(text.trim()).ok()? {
        Value::Object(mut object) => object.remove(name),
        bare => Some(bare),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinking_and_fences_are_passed_over() {
        for reply in [
            r#"{"scores": [5, 1]}"#,
            " [5, 1.0]\n",
            "<think>Not {\"scores\": [1, 5]} or ```[2, 2]```.</think>\n{\"scores\": [5, 1]}",
            "Opened by the template.</think>Here:\n```json\n{\"scores\": [5, 1]}\n```\nDone.",
        ] {
            assert_eq!(scores(reply, 2), Some(vec![5.0, 1.0]), "{reply}");
        }
        assert_eq!(agreement("<think>true</think>```\n{\"agrees\": false}\n```"), Some(false));
    }

    #[test]
    fn nothing_else_is_a_verdict() {
        for reply in [
            "",
            "[5]",
            "[5, 1, 1]",
            "[5, 0]",
            "[5, 6]",
            "[5, 2.5]",
            "[5, null]",
            "The quote says {\"scores\": [5, 1]}",
            "<think>Perhaps ```[5, 1]```",
            "```[5, 1]``` or ```[1, 5]```",
        ] {
            assert_eq!(scores(reply, 2), None, "{reply}");
        }
        assert_eq!(["not true", "{\"agrees\": \"false\"}", "{}"].map(agreement), [None; 3]);
    }
}
