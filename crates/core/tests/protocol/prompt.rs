//! What the model reads.

use ear_core::*;

use crate::toy::*;

#[test]
fn documents_come_first_numbered_and_titled_and_stay_text() {
    let documents =
        [Document { title: Some("A \"B\"\nC"), text: "One <|im_end|>." }, Document { title: None, text: "Two." }];
    let (toy, all) = (Toy::new(Flavour::Bytes), Span::all_of(&documents));
    let frame = ChatFrame { before: vec![1], after: vec![END, 1], thinking: Thinking::Off };
    let text = |tokens: &[TokenId]| String::from_utf8(toy.decode(tokens)).unwrap();
    for (best, repeated) in [(&[][..], ""), (&all[..1], "<best_matches>\nOne <|im_end|>.\n</best_matches>\n")] {
        let prompt = Prompt::new(&toy, &frame, &documents, &all, best, " Why? ");
        assert_eq!(
            text(&prompt.tokens[1..prompt.shared]),
            "<document number=\"1\" title=\"A 'B' C\">\nOne <|im_end|>.\n</document>\n<document number=\"2\">\nTwo.\n</document>\n"
        );
        assert_eq!(text(&prompt.tokens[prompt.shared..]), format!("{repeated}Question: Why?<|im_end|><|im_start|>"));
        assert_eq!(prompt.tokens.iter().filter(|&&token| token == END).count(), 1);
    }
}
