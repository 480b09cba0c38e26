//! Scans: with a stand-in for Tesseract, and with the real one where that is installed.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::files::{text_of, upload};
use crate::support::*;

const WORD: &str = r"printf '5\t1\t1\t1\t1\t1\t250\t330\t500\t40\t81.5\tRent\n'";

/// A file with a page for each content, which may draw the picture /Scan and type in the font /F.
fn pdf(pages: &[&str]) -> Vec<u8> {
    let resources = "<</XObject <</Scan 3 0 R>> /Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>>>>>";
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 4 + 2 * page)).collect();
    let page = |(page, content): (usize, &&str)| {
        let (own, stream, length) = (4 + 2 * page, 5 + 2 * page, content.len());
        format!(
            "{own} 0 obj <</Type /Page /Parent 2 0 R /Contents {stream} 0 R /MediaBox [0 0 600 792] /Resources {resources}>> endobj\n\
             {stream} 0 obj <</Length {length}>> stream\n{content}\nendstream endobj\n"
        )
    };
    format!(
        "%PDF-1.4\n1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj\n2 0 obj <</Type /Pages /Kids [{kids}] /Count {}>> endobj\n\
         3 0 obj <</Subtype /Image /Width 1 /Height 1 /ColorSpace /DeviceGray /BitsPerComponent 8 /Length 1>> stream\n~\nendstream endobj\n\
         {}trailer <</Root 1 0 R>>\n%%EOF",
        pages.len(),
        pages.iter().enumerate().map(page).collect::<String>()
    )
    .into()
}

const SCAN: &str = "q 600 0 0 792 0 0 cm /Scan Do Q ";

/// A server whose `tesseract` runs `script` in the folder that is returned, for each page.
fn with_tesseract(script: &str, flags: &[&str]) -> (Server, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let (program, path) = (folder.path().join("tesseract"), folder.path().display());
    // The server tries it on a tiny picture when it starts.
    std::fs::write(&program, format!("#!/bin/sh\ncd '{path}'\n[ $(wc -c) -lt 999 ] && exit\n{script}\n")).unwrap();
    std::fs::set_permissions(&program, PermissionsExt::from_mode(0o700)).unwrap();
    let (mut command, model) = (ear_server(), Tiny::dense());
    command.args(["--model", model.name()]).args(flags).env("PATH", format!("{path}:/usr/bin:/bin"));
    (Server::of(&mut command), folder)
}

fn streamed(server: &Server, file: Vec<u8>) -> impl Iterator<Item = (String, Value)> {
    let request = server.request("POST", "/v1/documents").header("accept", "text/event-stream");
    Events::of(request.body(file)).filter(|(name, _)| name != ":")
}

fn location(server: &Server, document: &Value, quote: &str) -> Value {
    let request = json!({"documents": [{"id": document["id"]}], "quotes": [quote]});
    server.post("/v1/verify", &request).json()["evidence"][0]["location"].clone()
}

#[test]
fn a_scan_tells_its_progress_and_its_words_are_marked_and_placed() {
    let (server, _folder) = with_tesseract(WORD, &[]);
    let lying_layer = format!("{SCAN} BT 3 Tr /F 12 Tf 99 99 Td (Nothing is owed.) Tj ET");
    let mut events: Vec<_> =
        streamed(&server, pdf(&["BT /F 12 Tf 99 400 Td (Typed.) Tj ET", &lying_layer, SCAN])).collect();
    let (last, document) = events.pop().unwrap();
    assert_eq!(events, [0, 1].map(|done| ("progress".into(), json!({"pages_done": done, "pages_total": 2}))));
    assert_eq!((last.as_str(), text_of(&server, &document).as_str()), ("done", "Typed.\n\nRent\nRent"));
    assert_eq!(document["warnings"][0], "The text of pages 2-3 was read by OCR, which can misread.");
    // The scan is all grey, which one word does not account for.
    assert!(document["warnings"][1].as_str().unwrap().contains("nothing that OCR could read"));

    let found = location(&server, &document, "Rent");
    // The ink is from 0.1 to 0.1121 down the page, and a box is as high as a line.
    assert_eq!(found["boxes"], json!([{"page": 2, "left": 0.1, "top": 0.0968, "right": 0.3, "bottom": 0.1153}]));
    assert_eq!(
        [&found["ocr"], &location(&server, &document, "Typed")["ocr"]],
        [&json!({"confidence": 0.81}), &Value::Null]
    );
}

#[test]
fn scans_hold_up_no_other_file_and_hanging_up_stops_them() {
    let (server, folder) = with_tesseract("touch $$.pid; exec sleep 600", &[]);
    let cores = std::thread::available_parallelism().unwrap().get();
    let uploads: Vec<_> = (0..cores).map(|_| streamed(&server, pdf(&[SCAN]))).collect();
    let running = || {
        let names =
            std::fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let is_alive =
            |name: &String| name.strip_suffix(".pid").is_some_and(|id| std::path::Path::new("/proc").join(id).exists());
        names.filter(is_alive).count()
    };
    eventually("OCR on every core", || (running() == cores).then_some(()));
    upload(&server, b"<html>Rent", &[]).json();
    drop(uploads);
    eventually("its end", || (running() == 0).then_some(()));
    assert_eq!(server.get("/v1/documents").json()["data"].as_array().unwrap().len(), 1);
}

#[test]
fn ocr_that_hangs_or_cannot_be_had_is_told() {
    let (server, _folder) = with_tesseract("exec sleep 600", &["--parse-timeout", "5"]);
    let (last, problem) = streamed(&server, pdf(&[SCAN])).last().unwrap();
    assert_eq!((last.as_str(), &problem["code"]), ("error", &json!("too_large")), "{problem}");

    let server = Server::of(ear_server().args(["--model", Tiny::dense().name()]).env("PATH", "/nowhere"));
    upload(&server, &pdf(&[SCAN]), &[]).assert_problem(415, "unsupported_document", &["apt-get install tesseract-ocr"]);
    eventually("the warning", || server.log().contains("apt-get install tesseract-ocr").then_some(()));
}

#[test]
#[ignore = "needs Tesseract"]
fn tesseract_reads_the_picture_of_a_page_whichever_way_it_lies() {
    let lines = [
        "The deposit is 1,800 euros, and is paid back within thirty days.",
        "Pets are not allowed in the flat or in the garden.",
    ];
    let server = Server::tiny(&[]);
    for turn in ["1 0 0 1 60 600", "0 1 -1 0 200 100", "-1 0 0 -1 540 200"] {
        let typed = upload(
            &server,
            &pdf(&[&format!("BT /F 14 Tf 20 TL {turn} Tm ({}) Tj ({}) ' ET", lines[0], lines[1])]),
            &[],
        )
        .json();
        let page = server.request("GET", &format!("/v1/documents/{}/pages/1", typed["id"].as_str().unwrap()));
        let scanned = upload(&server, &page.send().unwrap().bytes().unwrap(), &[]).json();
        assert_eq!(text_of(&server, &scanned), lines.join("\n"), "{turn}");
        let [exact, read] =
            [&typed, &scanned].map(|document| location(&server, document, "garden")["boxes"][0].clone());
        for edge in ["left", "top", "right", "bottom"] {
            assert!((exact[edge].as_f64().unwrap() - read[edge].as_f64().unwrap()).abs() < 0.015, "{exact} {read}");
        }
    }
}
