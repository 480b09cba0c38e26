//! A mail with its attachments, and a web page that was saved as one (MHTML).

use encoding_rs::UTF_8;
use mail_parser::decoders::base64::base64_decode;
use mail_parser::decoders::quoted_printable::quoted_printable_decode;
use mail_parser::{Address, Encoding, Message, MessageParser, MessagePart, MimeHeaders, PartType};

use crate::context::{ParseContext, UNREAD_PICTURES};
use crate::text::decode_declared;
use crate::{Error, ErrorKind, Extracted, Format, decode_text, html};

/// A typed memo has "From" and "Subject" too, but none of these.
const MACHINE_HEADERS: [&str; 6] =
    ["mime-version", "content-type", "content-transfer-encoding", "message-id", "received", "return-path"];
/// A smaller picture in a mail's body is a logo.
const SMALLEST_SCAN_BYTES: usize = 50 << 10;

/// By the block of headers that `bytes` start with, if they do.
pub fn format_of(bytes: &[u8]) -> Option<Format> {
    let head = UTF_8.decode(&bytes[..bytes.len().min(256 << 10)]).0.to_ascii_lowercase();
    let lines = head.lines().skip_while(|line| line.starts_with("from ")).take_while(|line| !line.is_empty());
    let header = |line| str::split_once(line, ':').filter(|(name, _)| name.bytes().all(|byte| byte.is_ascii_graphic()));
    let lines: Vec<_> = lines.filter(|line| !line.starts_with([' ', '\t'])).map(header).collect();
    let headers: Vec<(&str, &str)> = lines.iter().copied().flatten().collect();
    // Some programs break a long title or subject without indenting its rest.
    if lines.first()?.is_none() || 2 * headers.len() <= lines.len() {
        return None;
    }
    let has = |names: &[&str]| headers.iter().any(|(name, _)| names.contains(name));
    let is_related = headers.iter().any(|(name, value)| *name == "content-type" && value.contains("multipart/related"));
    let is_page = (is_related || has(&["content-location"])) && !has(&["to", "cc", "received"]);
    (has(&MACHINE_HEADERS) && has(&["from", "mime-version"])).then_some(if is_page {
        Format::Mhtml
    } else {
        Format::Eml
    })
}

pub fn read(bytes: &[u8], format: Format, context: &mut ParseContext) -> Result<Extracted, Error> {
    // An editor may have saved it with a byte order mark.
    let resaved = encoding_rs::Encoding::for_bom(bytes).map(|_| decode_text(bytes, None)).transpose()?;
    let mail = MessageParser::default()
        .parse(resaved.as_ref().map_or(bytes, |decoded| decoded.text.as_bytes()))
        .ok_or_else(|| ErrorKind::Damaged.because("the mail has no headers"))?;
    if mail.is_content_type("multipart", "encrypted") {
        return Err(ErrorKind::Unsupported.because("the mail is encrypted; save it decrypted"));
    }
    if mail.parts.iter().any(|part| part.is_encoding_problem) {
        context.warn("A part of the mail is cut or damaged, so text may be missing or wrong.");
    }
    let is_sheet = |part: &&MessagePart| part.is_content_type("text", "css");
    let sheet = |part: &MessagePart| {
        let address = part.content_location().or(part.content_id()).unwrap_or_default();
        (address.to_owned(), part.text_contents().unwrap_or_default().to_owned())
    };
    let sheets: Vec<_> = mail.parts.iter().filter(is_sheet).map(sheet).collect();
    let mut extracted = Extracted::from(if format == Format::Eml { headers(&mail) } else { String::new() });
    for (id, part) in (0..).zip(&mail.parts) {
        let (content, name) = (content_of(&mail, part), part.attachment_name());
        let charset = part.content_type().and_then(|kind| kind.attribute("charset"));
        let (is_html, is_picture) = (matches!(part.body, PartType::Html(_)), infer::is_image(&content));
        // Of a mail's two forms, its reader is shown the HTML.
        let is_body = mail.html_body.contains(&id) && part.is_text() || format == Format::Mhtml && is_html;
        if is_body {
            let body = if is_html {
                html::read(&content, charset, &sheets, context)?
            } else {
                let decoded = decode_declared(&content, context.options.encoding.as_deref(), charset)?;
                let body = context.decoded(decoded);
                Extracted { text: unfolded(body.text.replace("\r\n", "\n").trim(), part.content_type()), ..body }
            };
            extracted.encoding = extracted.encoding.or(body.encoding);
            extracted.append(None, "", body.text);
        } else if is_picture
            && (format == Format::Mhtml || part.content_id().is_some() && content.len() < SMALLEST_SCAN_BYTES)
        {
            context.warn(UNREAD_PICTURES);
        } else if format == Format::Eml
            && (mail.attachments.contains(&id) || mail.html_body.contains(&id))
            && !is_sheet(&part)
        {
            let subject = part.message().and_then(Message::subject);
            let name: String =
                name.or(subject).unwrap_or("attachment").chars().filter(|c| !c.is_control()).take(200).collect();
            let stated = charset
                .and_then(|charset| decode_declared(&content, None, Some(charset)).ok())
                .filter(|_| part.is_text());
            let attached =
                context.nested(&name, stated.as_ref().map_or(&content[..], |decoded| decoded.text.as_bytes()))?;
            extracted.append(Some(&name), &format!("Attachment: {name}"), attached);
        }
        context.options.limits.check_text(extracted.text.len())?;
    }
    Ok(extracted)
}

/// The parser's own text would have bytes of another encoding replaced in silence.
fn content_of(mail: &Message, part: &MessagePart) -> Vec<u8> {
    let raw = mail
        .raw_message()
        .get(part.offset_body as usize..part.offset_end as usize)
        .filter(|_| part.is_text() || part.is_message());
    let unwrapped = raw.and_then(|raw| match part.encoding {
        Encoding::None => Some(raw.to_vec()),
        Encoding::Base64 => base64_decode(raw),
        Encoding::QuotedPrintable => quoted_printable_decode(raw),
    });
    unwrapped.unwrap_or_else(|| part.contents().to_vec())
}

fn headers(mail: &Message) -> String {
    let people = |addresses: &Address| {
        let person = |own: &mail_parser::Addr| match (own.name(), own.address()) {
            (Some(name), Some(address)) => format!("{name} <{address}>"),
            (name, address) => name.or(address).unwrap_or_default().to_owned(),
        };
        addresses.iter().map(person).collect::<Vec<_>>().join(", ")
    };
    let lines = [
        ("From", mail.from().map(people)),
        ("To", mail.to().map(people)),
        ("Cc", mail.cc().map(people)),
        ("Date", mail.date().map(|date| date.to_rfc822())),
        ("Subject", mail.subject().map(String::from)),
    ];
    let line =
        |(name, value): (&str, Option<String>)| Some(format!("{name}: {}", value?.replace(char::is_control, " ")));
    lines.into_iter().filter_map(line).collect::<Vec<_>>().join("\n")
}

/// In `format=flowed`, a line that ends in a space goes on, and with `delsp` that space may stand within a word.
fn unfolded(text: &str, kind: Option<&mail_parser::ContentType>) -> String {
    let has =
        |name, value| kind.and_then(|kind| kind.attribute(name)).is_some_and(|own| own.eq_ignore_ascii_case(value));
    if !has("format", "flowed") {
        return text.to_owned();
    }
    let (mut whole, gap) = (String::new(), if has("delsp", "yes") { "" } else { " " });
    for line in text.split_inclusive('\n') {
        // A quoted line and the line above a signature stay as they are.
        let is_flowed = !line.starts_with('>') && line != "-- \n";
        whole.extend(line.strip_suffix(" \n").filter(|_| is_flowed).map_or([line, ""], |start| [start, gap]));
    }
    whole
}
