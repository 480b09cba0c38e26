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
    let hint = |number: usize, is_attributed| Hint { sentence: all[number], header: None, is_attributed };
    let attributed = "One <|im_end|>. (in document 1, \"A 'B' C\")\nTwo. (in document 2)";
    for (best, repeated) in [
        (&[][..], ""),
        (&[hint(0, false)], "<best_matches>\nOne <|im_end|>.\n</best_matches>\n"),
        (&[hint(0, true), hint(1, true)], &format!("<best_matches>\n{attributed}\n</best_matches>\n")),
    ] {
        let prompt = Prompt::new(&toy, &frame, &documents, &all, best, " Why? ");
        assert_eq!(
            text(&prompt.tokens[1..prompt.shared]),
            "<document number=\"1\" title=\"A 'B' C\">\nOne <|im_end|>.\n</document>\n<document number=\"2\">\nTwo.\n</document>\n"
        );
        assert_eq!(text(&prompt.tokens[prompt.shared..]), format!("{repeated}Question: Why?<|im_end|><|im_start|>"));
        assert_eq!(prompt.tokens.iter().filter(|&&token| token == END).count(), 1);
    }
}

#[test]
fn a_best_row_is_said_with_the_names_of_its_columns_where_they_line_up() {
    for (header, row, said) in [
        ("| | 2024 | 2023 |\n|---|--:|--:|", "| Sales | 640 | 500 |", "| Sales | 2024: 640 | 2023: 500 |"),
        ("\tNorth\tSouth\n\tt\tkg", "Oats\t\t41", "Oats |  | South kg: 41"),
        ("Item | Price | ", "Pen | 2 | 3", "Pen | Price: 2 | 3"),
        ("2024 | 2023", "Sales | 640 | 500", "Sales | 640 | 500"),
    ] {
        let text = format!("{header}\n{row}\n");
        let place = |part: &str| text.find(part.trim()).map(|at| Span::new(0, at..at + part.trim().len()));
        let hint = Hint { sentence: place(row).unwrap(), header: place(header), is_attributed: false };
        let message = Prompt::user_message(&[Document { title: None, text: &text }], &[], &[hint], "");
        assert_eq!(message, format!("<best_matches>\n{said}\n</best_matches>\nQuestion: "));
    }
}
