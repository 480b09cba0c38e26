// A PDF of scans, and a locked one, by the standard security handler's revision 2, which needs only MD5 and RC4.

import { createHash } from "node:crypto";

const PADDING = Buffer.from("28bf4e5e4e758a4164004e56fffa01082e2e00b6d0683e802f0ca9fe6453697a", "hex");
const FILE_ID = Buffer.alloc(16, 1);
const ALL_PERMISSIONS = Buffer.from([0xfc, 0xff, 0xff, 0xff]);

const md5 = (...parts) => createHash("md5").update(Buffer.concat(parts)).digest();

/** Node's OpenSSL has it only as a legacy option. */
function rc4(key, bytes) {
  const state = [...Array(256).keys()];
  let j = 0;
  const swap = (i, step) => {
    j = (j + state[i] + step) % 256;
    [state[i], state[j]] = [state[j], state[i]];
    return state[(state[i] + state[j]) % 256];
  };
  for (let i = 0; i < 256; i++) swap(i, key[i % key.length]);
  j = 0;
  return Buffer.from(bytes).map((byte, at) => byte ^ swap((at + 1) % 256, 0));
}

/** Each page holds one line of ASCII, without parentheses. */
export function lockedPdf(lines, password) {
  const padded = Buffer.concat([Buffer.from(password), PADDING], 32);
  const owner = rc4(md5(padded).subarray(0, 5), padded);
  const key = md5(padded, owner, ALL_PERMISSIONS, FILE_ID).subarray(0, 5);
  const hex = (bytes) => `<${bytes.toString("hex")}>`;
  const objects = [
    "<< /Type /Catalog /Pages 2 0 R >>",
    `<< /Type /Pages /Count ${lines.length} /Kids [${lines.map((_, page) => `${5 + 2 * page} 0 R`).join(" ")}] >>`,
    "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    `<< /Filter /Standard /V 1 /R 2 /P -4 /O ${hex(owner)} /U ${hex(rc4(key, PADDING))} >>`,
  ];
  for (const line of lines) {
    const number = objects.length + 2;
    const own = md5(key, Buffer.from([number, 0, 0, 0, 0])).subarray(0, 10);
    const content = rc4(own, `BT /F 12 Tf 72 400 Td (${line}) Tj ET`).toString("latin1");
    objects.push(
      `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << /Font << /F 3 0 R >> >> /Contents ${number} 0 R >>`,
      `<< /Length ${content.length} >>\nstream\n${content}\nendstream`,
    );
  }
  return fileOf(objects, `/Encrypt 4 0 R /ID [${hex(FILE_ID)} ${hex(FILE_ID)}]`);
}

/** Each page is one JPEG of that size. */
export function scannedPdf(scans, width, height) {
  const stream = (keys, content) => `<< ${keys} /Length ${content.length} >>\nstream\n${content}\nendstream`;
  const picture = `/Subtype /Image /Width ${width} /Height ${height} /ColorSpace /DeviceRGB /BitsPerComponent 8`;
  const objects = [
    "<< /Type /Catalog /Pages 2 0 R >>",
    `<< /Type /Pages /Count ${scans.length} /Kids [${scans.map((_, page) => `${4 + 2 * page} 0 R`).join(" ")}] >>`,
    stream("", "612 0 0 792 0 0 cm /Scan Do"),
  ];
  for (const scan of scans) {
    const resources = `<< /XObject << /Scan ${objects.length + 2} 0 R >> >>`;
    objects.push(
      `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources ${resources} /Contents 3 0 R >>`,
      stream(`${picture} /Filter /DCTDecode`, scan.toString("latin1")),
    );
  }
  return fileOf(objects, "");
}

function fileOf(objects, moreTrailer) {
  let body = "%PDF-1.4\n";
  let table = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  for (const [index, object] of objects.entries()) {
    table += `${`${body.length}`.padStart(10, "0")} 00000 n \n`;
    body += `${index + 1} 0 obj\n${object}\nendobj\n`;
  }
  const trailer = `<< /Size ${objects.length + 1} /Root 1 0 R ${moreTrailer} >>`;
  return Buffer.from(`${body}${table}trailer\n${trailer}\nstartxref\n${body.length}\n%%EOF\n`, "latin1");
}
