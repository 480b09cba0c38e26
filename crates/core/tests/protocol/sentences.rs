use ear_core::sentences;

/// Each case marks its sentence ends with `¦`.
fn check(cases: &[&str]) {
    for case in cases {
        let text = case.replace('¦', "");
        let found: Vec<_> = sentences(&text).into_iter().map(|range| &text[range]).collect();
        assert_eq!(found, case.split('¦').map(str::trim).collect::<Vec<_>>());
    }
}

#[test]
fn english_punctuation() {
    check(&[
        "Rent is due.¦ Is it late?¦ Pay now!¦ 30 days remain.",
        "“How so?” said he.¦ “It cannot be.”¦ She left (at last.)¦ He stayed.",
        "It was shown.[12]¦ Others agree.",
        "He gave notice.¦Because it was late, he paid.¦However, list.All() and www.The.org are names.",
        "Wait... what now?¦ See example.com or a.txt for more.",
    ]);
}

#[test]
fn abbreviations_and_initials() {
    check(&[
        "Mr. Darcy met Dr. J. R. Smith at St. Mary's.¦ They spoke.",
        "Acme Inc. (the Seller) and Beta Co. Ltd. agree.¦ It binds Acme Inc.¦ The term is a year.",
        "The U.S. Army left the U.K.¦ It sailed at 5 p.m. on Monday.",
        "See Fig. 3 and No. 12, e.g. Table 2, in Roe v. Wade.¦ He said no.¦ She agreed.",
        "Smith et al. (2020) agree.¦ It is in Exhibit A.¦ Buyer shall sign it.",
    ]);
}

#[test]
fn decimals_and_clause_numbers() {
    check(&[
        "The rate is 3.5% on $1,000.50.¦ It rose in 2019.¦ Nobody knew.",
        "1. Rent is due.¦ 2. Pets are allowed.¦\n3.1. Notice is written.¦\nSection 4. Fees apply under Section 3.2.¦ Tax is extra.",
        "The duties are: 1. Pay the rent.¦ 2. Keep the garden.¦ Rooms: 3.¦ The rent is low.",
        "The tenant shall:¦\n(a) pay the rent; and¦\n(b) keep the garden.",
    ]);
}

#[test]
fn hard_wrapped_lines() {
    check(&[
        "The tenant shall\r\n   pay the rent to\r\nAcme on time.¦\r\nLate rent bears interest.",
        "It is a truth that every man of good fortune who lives near\nLondon must be in want of a wife, says Mrs.\nBennet.",
        "The fee is set out in clause\n3.1 of this deed and in paragraph\n(b) of the annex, after an evalu-\nation.",
        "The buyer may\n\nnot assign it.",
    ]);
}

#[test]
fn headings_lists_and_rows() {
    check(&[
        "Termination¦\nEither party may end this lease by written notice.",
        "Chapter 1¦\n\nIt began",
        "# Fees¦\nsome are due:¦\n- rent¦\n- water",
        "Name: Acme¦\nRent: 900¦\nTerm: 2 years",
        "a\t1¦\nb\t2",
        "Figures for the whole group, all of them in thousands¦\nFreight and other carriage  $  1,210  (4) %¦\nTickets sold on board and at the\nquays  640  —¦\nSales on board rose in all three of the summer months.",
        "The  tenant  shall  pay  the  whole  of  it  within  30\ndays  after  each  notice  that  is  given  by  Acme  in  2031\nOr  later.",
    ]);
}

#[test]
fn a_note_s_number_ends_with_its_sentence() {
    check(&["Staff fell to 312.⁴¦ No site was closed.¹²¦ Sales rose."]);
}

#[test]
fn chinese() {
    check(&[
        "乙方应付款。¦逾期怎么办？¦利率为3.5%！¦他说：“可以。”¦随后离开。",
        "第一条 租金¦\n乙方应于每月第一日前向甲方支付当月的全部租金，不得以任何理\n由拖欠。¦\n（一）现金；¦\n（二）转账。",
        "他说：\"好。\"¦众人散去。¦\"走吧。\"",
        "真的吗?¦是的……也许。",
    ]);
}

#[test]
fn a_megabyte_of_full_stops_with_no_space_is_kept_whole() {
    let text = "abc.The".repeat(150_000);
    assert_eq!(sentences(&text).into_iter().map(|part| part.len()).sum::<usize>(), text.len());
}

#[test]
fn endless_text_is_cut_into_quotable_parts() {
    for unit in ["word ", "字", "a clause; "] {
        let text = unit.repeat(3000);
        let parts = sentences(&text);
        assert!(
            parts.len() > 1 && parts.iter().all(|part| part.len() <= 2000 && text[part.clone()].ends_with(unit.trim()))
        );
    }
}
