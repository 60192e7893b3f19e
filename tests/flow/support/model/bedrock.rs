//! Anthropic's Messages API on Amazon Bedrock, which wraps each event in a binary frame.

use super::{Action, Request, Response, anthropic};
use serde_json::json;

const HEADERS: [(&str, &str); 3] = [
    (":message-type", "event"),
    (":event-type", "chunk"),
    (":content-type", "application/json"),
];
/// The type of a header's value.
const STRING: u8 = 7;

pub fn write(actions: &[Action], request: &Request) -> Response {
    let plain = anthropic::write(actions, request);
    if plain.status_code() != 200 {
        return plain;
    }
    let text = String::from_utf8(plain.into_reader().into_inner()).unwrap();
    let events = text.lines().filter_map(|line| line.strip_prefix("data: "));
    Response::from_data(events.flat_map(frame).collect::<Vec<_>>())
}

fn frame(event: &str) -> Vec<u8> {
    let mut headers = Vec::new();
    for (name, value) in HEADERS {
        headers.push(name.len() as u8);
        headers.extend(name.bytes().chain([STRING, 0, value.len() as u8]));
        headers.extend(value.bytes());
    }
    let payload = json!({ "bytes": base64(event.as_bytes()) }).to_string();
    let sizes = [headers.len() + payload.len() + 16, headers.len()];
    let mut frame = sizes.map(|size| (size as u32).to_be_bytes()).concat();
    frame.extend(crc32(&frame));
    frame.extend(headers.into_iter().chain(payload.bytes()));
    frame.extend(crc32(&frame));
    frame
}

fn crc32(bytes: &[u8]) -> [u8; 4] {
    let shift = |sum: u32, _| (sum >> 1) ^ ((sum & 1) * 0xEDB8_8320);
    let add = |sum: u32, &byte: &u8| (0..8).fold(sum ^ u32::from(byte), shift);
    (!bytes.iter().fold(!0, add)).to_be_bytes()
}

fn base64(bytes: &[u8]) -> String {
    const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let encode = |three: &[u8]| {
        // Blanks after the JSON spare it any padding.
        let byte = |index| usize::from(*three.get(index).unwrap_or(&b' '));
        let bits = (byte(0) << 16) | (byte(1) << 8) | byte(2);
        [18, 12, 6, 0].map(|shift| char::from(DIGITS[(bits >> shift) & 63]))
    };
    bytes.chunks(3).flat_map(encode).collect()
}
