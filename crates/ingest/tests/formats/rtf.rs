use super::*;

fn rtf(body: &str) -> String {
    let fonts = r"{\fonttbl{\f0\fcharset0 Arial;}{\f1\fcharset134 SimSun;}{\f2\fcharset2 Symbol;}}";
    format!(r"{{\rtf1\ansi\ansicpg1252\deff0{fonts}{{\colortbl;\red255\green255\blue255;}}{{\*\generator No;}}{body}}}")
}

#[test]
fn a_file_reads_as_it_is_shown() {
    let row = r"\trowd\clvmgf\cellx900\cellx1800\intbl North\cell 1\cell\row\trowd\clvmrg\cellx900\cellx1800\cell 2\cell\row\pard End";
    let field = r"{\field{\*\fldinst FORMCHECKBOX{\*\formfield{\fftype1\ffres25\ffdefres1}}}{\fldrslt}} Pets";
    let cases = [
        (r"caf\'e9 \'80 \{a\}\par {\f1\'d7\'e2\'bd\'f0}", "café € {a}\n\n租金"),
        (r"\u31199?\uc2\u-28207\'bd\'f0\uc0\u-10179\u-8704", "租金😀"),
        (r"may {\strike not }go{\v  on}{\cf1  on}{\deleted  on} 10\super -5\nosupersub  {\f2 m}g", "may go 10⁻⁵ μg"),
        (
            r"Due{\footnote Net.} now.{\*\atnauthor Legal}{\*\annotation Why?}",
            "Due[1] now.\n\n[Comment by Legal: Why?]\n\n[1] Net.",
        ),
        (r"{\header Lease}A{\shp{\*\shpinst{\sp{\sn a}{\sv 1}}{\shptxt Box}}{\shprslt Box}}B", "AB\n\nBox\n\nLease"),
        (r"{\mmath{\*\moMath{\mf{\mnum{\mr 1}}{\mden{\mr 4}}}}{\mmathPict No}}", "1/4"),
        (field, "☑ Pets"),
        (row, "North | 1\nNorth | 2\n\nEnd"),
    ];
    for (body, expected) in cases {
        assert_eq!(read(rtf(body)).text, expected);
    }
}

#[test]
fn groups_and_line_ends_anywhere_change_no_word() {
    for mut chance in (0..CASES).map(fastrand::Rng::with_seed) {
        let text = words(&mut chance, 1, 20).join(" ");
        let noise = ["", "", "\r\n", "{}", r"\b ", r"{\*\unknown a}", r"\bin2 {{", r"\fs24 "];
        let body: String = text.chars().map(|c| format!("{c}{}", noise[chance.usize(..noise.len())])).collect();
        assert_eq!(read(rtf(&body)).text, text);
    }
}

#[test]
fn a_cut_or_deeply_nested_file_is_refused() {
    let file = rtf("Rent is due.");
    assert_refused(&file[..file.len() - 1], &Options::default(), ErrorKind::Damaged, "cut");
    assert_refused(rtf(&"{".repeat(300)), &Options::default(), ErrorKind::TooLarge, "nested");
}
