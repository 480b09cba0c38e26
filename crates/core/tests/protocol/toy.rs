//! A small tokenizer with the awkward habits of real ones, and a scripted model.

use ear_core::*;

pub const END: TokenId = 0;
pub const TAGS: [&str; 12] = [
    "<analysis>",
    "</analysis>",
    "<evidence>",
    "</evidence>",
    "<quote>",
    "</quote>",
    "<reasoning>",
    "</reasoning>",
    "<answer>",
    "</answer>",
    "<think>",
    "</think>",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flavour {
    /// One token a byte, so that `<quote>` and `</evidence>` start alike.
    Bytes,
    /// Tokens that straddle tags, words and characters; some bytes have none.
    Merged,
    /// Merged, with a token for each tag.
    Tagged,
    /// Merged, with a token that joins a tag's end to the next word.
    Welded,
}

pub struct Toy(Vocabulary);

impl Toy {
    pub fn new(flavour: Flavour) -> Self {
        let mut tokens =
            vec![Token::Control("<|im_end|>".into()), Token::Control("<|im_start|>".into()), Token::Unused];
        let has_token = |byte: &u8| flavour == Flavour::Bytes || ![0x04, 0x1D, 0xF1, 0xF2].contains(byte);
        tokens.extend((0..=255).filter(has_token).map(|byte| Token::Text(vec![byte])));
        if flavour != Flavour::Bytes {
            let merged = [
                "</",
                ".</",
                ">\n",
                "><",
                "quote",
                "answer",
                "analysis",
                "reasoning",
                "evidence",
                "</answer>x",
                "r>",
                "x</analysis>y",
                "</quote>",
                " the",
                "the",
                "ab",
                " a",
                "a b",
                ". ",
                "\r\n",
                "  ",
                "合",
                "合同",
                "同。",
                "00",
            ];
            tokens.extend(merged.map(|text| Token::Text(text.into())));
            tokens.extend(
                [&b"\xE5\x90"[..], b"\x88\xE5", b"\x9F\x98\x80", b"a\xFF"].map(|bytes| Token::Text(bytes.into())),
            );
        }
        if flavour == Flavour::Welded {
            tokens.push(Token::Text(">The".into()));
        }
        if flavour == Flavour::Tagged {
            tokens.extend(TAGS.map(|tag| Token::Control(tag.into())));
        }
        Self(Vocabulary::new(tokens, vec![END]).unwrap())
    }

    /// The text of `tokens`, with control tokens spelled out.
    pub fn decode(&self, tokens: &[TokenId]) -> Vec<u8> {
        let bytes = |&token: &TokenId| match &self.0.tokens()[token as usize] {
            Token::Text(bytes) => bytes.clone(),
            Token::Control(name) => name.clone().into_bytes(),
            Token::Unused => panic!("an unused token was written"),
        };
        tokens.iter().flat_map(bytes).collect()
    }
}

impl Tokenizer for Toy {
    fn encode(&self, text: &str) -> Vec<TokenId> {
        let mut rest = text.as_bytes();
        let mut tokens = Vec::new();
        while !rest.is_empty() {
            let longest =
                (1..=rest.len().min(13)).rev().find_map(|length| Some((self.0.token_of(&rest[..length])?, length)));
            tokens.extend(longest.map(|(token, _)| token));
            rest = &rest[longest.map_or(1, |(_, length)| length)..];
        }
        tokens
    }

    fn vocabulary(&self) -> &Vocabulary {
        &self.0
    }
}

pub const SETTINGS: Settings =
    Settings { max_tokens: 2048, max_evidence: 8, temperature: 0.0, seed: 1, thinking: Thinking::Off };

pub fn documents<'a>(texts: &'a [impl AsRef<str>]) -> Vec<Document<'a>> {
    texts.iter().map(|text| Document { title: None, text: text.as_ref() }).collect()
}

pub struct Run {
    pub reply: Reply,
    pub events: Vec<Event>,
    pub tokens: Vec<TokenId>,
    /// How often the model was asked.
    pub steps: usize,
}

/// Decodes a whole reply; `model` maps the tokens so far to logits. No `unit` means free quoting.
pub fn run(
    toy: &Toy,
    documents: &[Document],
    unit: Option<QuoteUnit>,
    settings: Settings,
    model: impl FnMut(&[TokenId]) -> Vec<f32>,
) -> Run {
    let index = unit.map(|unit| QuoteIndex::new(documents, &Span::all_of(documents), unit, toy.vocabulary()));
    finish(toy, Decoder::new(toy, index.as_ref(), settings), model)
}

pub fn finish(toy: &Toy, mut decoder: Decoder, mut model: impl FnMut(&[TokenId]) -> Vec<f32>) -> Run {
    let (mut tokens, mut steps) = (decoder.take_tokens(), 0);
    while !decoder.is_done() {
        assert!(
            decoder.allowed().iter().next().is_some(),
            "a dead end after {:?}",
            String::from_utf8_lossy(&toy.decode(&tokens))
        );
        decoder.step(&model(&tokens));
        let written = decoder.take_tokens();
        assert!(!written.is_empty() || decoder.is_done(), "a step wrote nothing");
        tokens.extend(written);
        steps += 1;
    }
    Run { events: decoder.take_events(), reply: decoder.into_reply(), tokens, steps }
}

/// A model that wants to write `script`. Once it is made to leave it, it wants to end its turn.
pub fn scripted<'a>(toy: &'a Toy, script: &'a str) -> impl FnMut(&[TokenId]) -> Vec<f32> + 'a {
    move |written| {
        let rest = script.as_bytes().strip_prefix(toy.decode(written).as_slice()).unwrap_or_default();
        let tag_at = |at: &usize| {
            TAGS.iter().any(|tag| toy.vocabulary().control(tag).is_some() && rest[*at..].starts_with(tag.as_bytes()))
        };
        let text = &rest[..(0..rest.len()).find(tag_at).unwrap_or(rest.len())];
        let score = |token: &Token| match token {
            Token::Text(bytes) if text.starts_with(bytes) => 1.0 + bytes.len() as f32,
            Token::Control(name) if name == "<|im_end|>" => 1.0,
            Token::Control(name) if rest.starts_with(name.as_bytes()) => 100.0,
            _ => 0.0,
        };
        toy.vocabulary().tokens().iter().map(score).collect()
    }
}

pub fn assert_events_tell(events: Vec<Event>, reply: &Reply) {
    let (mut streamed, mut current) = (Reply::default(), None);
    for event in events {
        match event {
            Event::Stage(stage) => assert!(current.replace(stage) < Some(stage)),
            Event::Quote(quote) => streamed.quotes.push(quote),
            Event::AgentAction(step) => streamed.steps.push(step),
            Event::Delta(stage, text) => {
                assert_eq!(Some(stage), current);
                match stage {
                    Stage::Thinking => streamed.thinking += &text,
                    Stage::Analysis => streamed.analysis += &text,
                    Stage::Reasoning => streamed.reasoning += &text,
                    Stage::Answer => streamed.answer += &text,
                    Stage::Evidence => panic!("a quote was streamed before it was verified"),
                }
            }
        }
    }
    let Reply { finish_reason, tokens, tokens_shown, .. } = *reply;
    assert_eq!(&Reply { finish_reason, cuts: reply.cuts.clone(), tokens, tokens_shown, ..streamed }, reply);
}

pub fn quote_texts(reply: &Reply, documents: &[Document]) -> Vec<String> {
    let text = |quote: &ReplyQuote| match quote {
        ReplyQuote::Placed(span) => span.text(documents).to_owned(),
        ReplyQuote::Typed(text) => text.clone(),
    };
    reply.quotes.iter().map(text).collect()
}

/// A reply as it is written, from its parts.
pub fn transcript(analysis: &str, quotes: &[impl AsRef<str>], reasoning: &str, answer: &str) -> String {
    let quotes: String = quotes.iter().map(|quote| format!("<quote>{}</quote>\n", quote.as_ref())).collect();
    format!(
        "<analysis>{analysis}</analysis>\n<evidence>\n{quotes}</evidence>\n<reasoning>{reasoning}</reasoning>\n<answer>{answer}</answer>"
    )
}

/// Each document is one passage. A search ranks them, and then their sentences, by how many of its words they have.
pub struct ToyCorpus<'a>(pub &'a str);

impl SearchCorpus for ToyCorpus<'_> {
    fn question(&self) -> &str {
        self.0
    }

    fn search(&self, documents: &[Document], query: &str, passed: &[Span], limit: usize) -> Vec<SearchHit> {
        let shared = |span: Span, words: &str| {
            let words = words.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
            words.map(|word| span.text(documents).matches(word).count()).sum::<usize>()
        };
        let hit = |whole: Span| {
            let own = self.sentences(documents, whole);
            let sentence = *own.iter().rev().max_by_key(|&&own| shared(own, &format!("{} {query}", self.0)))?;
            Some(SearchHit { passage: Span { end: own.last()?.end, ..own[0] }, sentence })
        };
        let mut hits: Vec<_> = Span::all_of(documents).into_iter().filter_map(hit).collect();
        hits.retain(|hit| shared(hit.passage, query) > 0 && !passed.contains(&hit.passage));
        hits.sort_by_key(|hit| std::cmp::Reverse(shared(hit.passage, query)));
        hits.truncate(limit);
        hits
    }

    fn headings(&self, _: &[Document], _: SearchHit) -> Vec<Span> {
        Vec::new()
    }

    fn sentences(&self, documents: &[Document], span: Span) -> Vec<Span> {
        let all = sentences(documents[span.document].text).into_iter().map(|own| Span::new(span.document, own));
        all.filter(|own| own.start < span.end && span.start < own.end).collect()
    }
}
