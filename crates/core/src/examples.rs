//! Questions with their replies, which show the protocol to a model that was not trained for it.
//!
//! They are for capable models only, since small ones copy an example's words as their answer. Each language has its
//! own, since a model writes in the language of the examples.

use crate::prompt::{Hint, Prompt, one_line};
use crate::source::{Document, Span};
use crate::text::sentences;
use crate::vocabulary::Vocabulary;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    English,
    Chinese,
}

struct Example {
    document: &'static str,
    /// Sentences by their numbers: those that are said again before the question, and those that are quoted.
    best: &'static [usize],
    quoted: &'static [usize],
    question: &'static str,
    /// The analysis, and with quotes the reasoning and the answer.
    stages: &'static [&'static str],
}

/// In each language, the word that opens an analysis's second half, and what follows it if that is empty.
const FOUND: [&str; 2] = ["Found:", "找到："];

const NEEDED: [&str; 2] = ["Needed:", "需要："];

const ENGLISH: [Example; 10] = [
    Example {
        document: "This Agreement runs for five years. Either party may end it on 60 days' notice. Open orders stay valid.",
        best: &[0, 1],
        quoted: &[1],
        question: "Can the buyer cancel the contract early?",
        stages: &[
            "Needed: a right to end the contract. Found: either party may end it.",
            "The buyer is a party.",
            "Yes",
        ],
    },
    Example {
        document: "Wages are paid every Friday. A locker costs 85 crowns.",
        best: &[0, 1],
        quoted: &[],
        question: "How high are the wages?",
        stages: &["Needed: the amount of the wages. Found: only when they are paid, and no amount."],
    },
    Example {
        document: "| In francs | 2031 | 2030 |\n| Freight | 210 | 260 |\n| Tickets | 640 | 500 |",
        best: &[2, 1],
        quoted: &[2],
        question: "By what percentage did ticket sales change in 2031?",
        stages: &[
            "Needed: ticket sales in both years. Found: 640 in 2031, and 500 in 2030.",
            "The later year is 2031, with 640. (640 - 500) / 500 * 100 = 28",
            "28%",
        ],
    },
    Example {
        document: "Bees are hard to count. We filmed 30 hives. We also weighed them daily. Earlier studies collected data by traps.",
        best: &[3, 1, 0],
        quoted: &[1, 2],
        question: "What data did the authors collect?",
        stages: &[
            "Needed: the authors' own data. Found: films and weights.",
            "The traps belong to other studies.",
            "films of 30 hives, and their daily weights",
        ],
    },
    Example {
        document: "The carrier shall insure the goods. It shall keep records of each delivery.",
        best: &[1, 0],
        quoted: &[],
        question: "Does the contract give a right to inspect the records?",
        stages: &["Needed: a right to inspect records. Found: only that records are kept, and no such right."],
    },
    Example {
        document: "| In tonnes | 2042 | 2041 | 2040 |\n| Barley | 70 | 95 | 82 |\n| Oats | 45 | 41 | 38 |",
        best: &[1, 2],
        quoted: &[1],
        question: "How much did barley change between 2041 and 2042?",
        stages: &[
            "Needed: barley in both years. Found: 70 in 2042, and 95 in 2041.",
            "The later year is 2042, with 70. 70 - 95 = -25",
            "-25 tonnes",
        ],
    },
    Example {
        document: "The library lends tools. Ask at the desk to borrow one. You must show a card. Books are lent for a month.",
        best: &[0, 3, 1],
        quoted: &[1, 2],
        question: "How can I borrow a drill?",
        stages: &[
            "Needed: how to borrow a tool. Found: ask at the desk, with a card.",
            "A drill is a tool.",
            "Ask at the library's desk, and show a card.",
        ],
    },
    Example {
        document: "Members may use the sauna. Guests may use the pool only.",
        best: &[0, 1],
        quoted: &[1],
        question: "[Earlier: May members use the sauna? Yes] And guests?",
        stages: &[
            "Needed: whether guests may use the sauna. Found: the pool only.",
            "That leaves the sauna out.",
            "No",
        ],
    },
    // Without it, a model that has found a ban answers "No" to whether there is one.
    Example {
        document: "The stall is let by the week. The tenant may not sublet it, except to family.",
        best: &[1, 0],
        quoted: &[1],
        question: "Is there a restriction on who may use the stall?",
        stages: &[
            "Needed: a limit on who uses the stall. Found: no subletting, but to family.",
            "A ban is a restriction, even with an exception. So there is one.",
            "Yes",
        ],
    },
    Example {
        document: "The nursery lies by the river. Its greenhouse was built after frost had killed a third of the saplings.",
        best: &[1, 0],
        quoted: &[1],
        question: "Why was the greenhouse built?",
        stages: &[
            "Needed: the reason for the greenhouse. Found: frost.",
            "It followed the loss.",
            "frost had killed a third of the saplings",
        ],
    },
];

const CHINESE: [Example; 4] = [
    Example {
        document: "本协议为期五年。任何一方均可提前六十天通知对方解除协议。未完成的订单仍然有效。",
        best: &[0, 1],
        quoted: &[1],
        question: "买方能否提前解除合同？",
        stages: &["需要：解除合同的权利。找到：任何一方均可解除。", "买方是其中一方。", "能"],
    },
    Example {
        document: "工资每周五发放。储物柜每个八十五元。",
        best: &[0, 1],
        quoted: &[],
        question: "工资是多少？",
        stages: &["需要：工资的数额。找到：只有发放时间，没有数额。"],
    },
    Example {
        document: "渡口今年售票收入六万元。去年的售票收入为四万元。货运收入略有下降。",
        best: &[0, 2, 1],
        quoted: &[0, 1],
        question: "售票收入增加了多少？",
        stages: &["需要：两年的售票收入。找到：六万元和四万元。", "6万 - 4万 = 2", "2万元"],
    },
    Example {
        document: "苗圃位于河东。霜冻毁了三成树苗，园方随后加建了温室。",
        best: &[1, 0],
        quoted: &[1],
        question: "苗圃为什么加建温室？",
        stages: &["需要：加建温室的原因。找到：霜冻。", "温室建于霜冻之后。", "霜冻毁了三成树苗"],
    },
];

/// What an analysis in the manner of the examples says was found, item by item.
pub fn findings(analysis: &str) -> impl Iterator<Item = &str> {
    let found = FOUND.iter().find_map(|lead| analysis.split_once(lead)).map_or("", |(_, found)| found);
    // A comma with no space after it is within a number.
    found.split([';', '；', '，', '、']).flat_map(|part| part.split(", ")).flat_map(|part| part.split(" and "))
}

/// Such an analysis without the words that every one has.
pub fn without_leads(analysis: &str) -> String {
    let leads = NEEDED.into_iter().chain(FOUND);
    one_line(&leads.fold(analysis.to_owned(), |text, lead| text.replace(lead, " ")))
}

/// What such an analysis says is needed, with its lead: the part that holds whatever the documents are.
pub fn need(analysis: &str) -> Option<&str> {
    let before = FOUND.iter().find_map(|lead| analysis.split_once(lead)).map_or(analysis, |(before, _)| before);
    NEEDED.iter().any(|lead| before.starts_with(lead)).then(|| before.trim_end())
}

/// Each is a user's message and the model's reply to it.
pub fn worked_examples(language: Language, vocabulary: &Vocabulary) -> Vec<[String; 2]> {
    let gap = vocabulary.after_tag();
    let exchange = |&Example { document, best, quoted, question, stages }| {
        let (documents, sentences) = ([Document { title: None, text: document }], sentences(document));
        let span = |number: usize| Span::new(0, sentences[number].clone());
        let header = document.starts_with('|').then(|| span(0));
        let best: Vec<Hint> =
            best.iter().map(|&number| Hint { sentence: span(number), header, is_attributed: false }).collect();
        let quote = |&number: &usize| format!("<quote>{gap}{}</quote>\n", &document[sentences[number].clone()]);
        let evidence: String = quoted.iter().map(quote).collect();
        let mut reply = format!("<analysis>{gap}{}</analysis>\n<evidence>\n{evidence}</evidence>", stages[0]);
        if let [_, reasoning, answer] = stages {
            reply += &format!("\n<reasoning>{gap}{reasoning}</reasoning>\n<answer>{gap}{answer}</answer>");
        }
        [Prompt::user_message(&documents, &Span::all_of(&documents), &best, question), reply]
    };
    match language {
        Language::English => ENGLISH.iter().map(exchange).collect(),
        Language::Chinese => CHINESE.iter().map(exchange).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_findings_are_what_follows_the_need() {
        let analysis = "Needed: fees, in all. Found: 1,200 for rent, 40 for keys and no more";
        assert_eq!(Vec::from_iter(findings(analysis)), [" 1,200 for rent", "40 for keys", "no more"]);
        assert_eq!(Vec::from_iter(findings("需要：费用。找到：租金、押金")), ["租金", "押金"]);
        assert_eq!([analysis, "Needed: fees, in all."].map(need), [Some("Needed: fees, in all."); 2]);
        assert_eq!(without_leads("Needed: the fee. Found: 40."), "the fee. 40.");
        assert_eq!(["The fee is 40.", "Found: 40."].map(need), [None; 2]);
    }
}
