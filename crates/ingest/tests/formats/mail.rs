use ear_ingest::Format;

use super::docx::{docx, paragraph};
use super::pdf::{at, pdf};
use super::*;

/// Each part is its headers and its body.
fn multipart(headers: &str, kind: &str, parts: &[(&str, &[u8])]) -> String {
    let part = |(own, body): &(&str, &[u8])| {
        let lines: Vec<String> =
            body.chunks(24).map(|line| line.iter().map(|byte| format!("={byte:02X}")).collect()).collect();
        format!("--cut\n{own}\nContent-Transfer-Encoding: quoted-printable\n\n{}\n", lines.join("=\n"))
    };
    format!(
        "{headers}MIME-Version: 1.0\nContent-Type: multipart/{kind}; boundary=cut\n\n{}--cut--\n",
        parts.iter().map(part).collect::<String>()
    )
}

#[test]
fn a_mail_reads_the_same_in_any_encoding_and_with_any_line_ends() {
    let headers = "From: =?utf-8?Q?Caf=C3=A9?= <a@example.org>\nTo: b@example.org\nSubject: Rent\n";
    for (charset, body) in
        [("utf-8", "租金九百元。".as_bytes()), ("gb2312", &encoding_rs::GBK.encode("租金九百元。").0)]
    {
        let mail = multipart(headers, "mixed", &[(&format!("Content-Type: text/plain; charset={charset}"), body)]);
        let wide: Vec<u8> = format!("\u{FEFF}{mail}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [mail.replace('\n', "\r\n").into_bytes(), mail.into_bytes(), wide] {
            assert_eq!(
                read(saved).text,
                "From: Café <a@example.org>\nTo: b@example.org\nSubject: Rent\n\n租金九百元。"
            );
        }
    }
}

#[test]
fn the_form_that_a_reader_is_shown_is_read() {
    let parts = [
        ("Content-Type: text/plain", b"Rent is 900.".as_slice()),
        ("Content-Type: text/html", b"Rent is <s>900</s>750."),
    ];
    assert_eq!(
        read(multipart("From: a@example.org\n", "alternative", &parts)).text,
        "From: a@example.org\n\nRent is 750."
    );
}

#[test]
fn each_attachment_is_read_under_its_name_or_else_named_in_a_warning() {
    let (letter, lease) = (docx(&paragraph("", "Pets."), &[]), pdf(&[at(20, 20, "One."), at(20, 20, "Two.")]));
    let headers =
        ["a.docx", "b.pdf", "c.pdf"].map(|name| format!("Content-Type: application/octet-stream; name={name}"));
    let document = read(multipart(
        "From: a@example.org\n",
        "mixed",
        &[(&headers[0], &letter), (&headers[1], &lease), (&headers[2], &lease[..99])],
    ));
    assert_eq!(
        document.text,
        "From: a@example.org\n\nAttachment: a.docx\n\nPets.\n\nAttachment: b.pdf\n\nOne.\n\nTwo."
    );
    assert_eq!([label(&document, "Pets."), label(&document, "Two.")], ["a.docx", "b.pdf, page 2"]);
    assert!(warns(&document, "Nothing of c.pdf was read: the PDF is cut") && place(&document, "Two.").boxes.is_empty());

    let forwarded = (0..10)
        .fold("Hello.".to_owned(), |inner, _| format!("From: a@example.org\nContent-Type: message/rfc822\n\n{inner}"));
    assert_refused(forwarded, &Options::default(), ErrorKind::TooLarge, "nested");
}

#[test]
fn a_saved_page_is_read_under_its_own_style_sheets() {
    let page = b"<meta charset=latin1><link rel=stylesheet href=cid:a><p>Caf\xE9<p class=a>No";
    let parts = [
        ("Content-Type: text/html", page.as_slice()),
        ("Content-Type: text/css\nContent-Location: cid:a", b".a{display:none}"),
    ];
    let document = read(multipart("From: <Saved>\n", "related", &parts));
    assert_eq!((document.format, document.text.as_str()), (Format::Mhtml, "Café"));
}

#[test]
fn a_flowed_line_goes_on() {
    for (settings, expected) in
        [("", "re \nfund"), ("; format=flowed", "re fund"), ("; Format=Flowed; DelSp=yes", "refund")]
    {
        let headers =
            format!("From: a@example.com\nSubject: Rent\nMIME-Version: 1.0\nContent-Type: text/plain{settings}");
        let text = read(format!("{headers}\n\nre \nfund\n-- \nAcme")).text;
        assert!(text.ends_with(&format!("\n\n{expected}\n-- \nAcme")), "{text}");
    }
}

#[test]
fn a_title_that_is_broken_over_lines_does_not_hide_the_format() {
    let page = [("Content-Type: text/html", b"<p>Rent".as_slice())];
    let document = read(multipart("From: <Saved>\nSubject: The lease\nof May\n", "related", &page));
    assert_eq!((document.format, document.text.as_str()), (Format::Mhtml, "Rent"));
    let prose = "A mail starts with lines such as these.\nFrom: a@example.org\nMIME-Version: 1.0";
    assert_eq!(read(prose).text, prose);
}

#[test]
fn an_encrypted_mail_is_refused() {
    let mail = multipart("From: a@example.org\n", "encrypted", &[("Content-Type: application/octet-stream", b"hIwD")]);
    assert_refused(mail, &Options::default(), ErrorKind::Unsupported, "encrypted");
}
