//! Fuzzes the guard with a request, without starting a server.

use super::guard::admit;
use axum::body::Body;
use axum::extract::Request;

const TOKEN: &str = "0123abcd";

pub fn request(head: &str) {
    let mut lines = head.lines();
    let target = lines.next().and_then(|line| line.split(' ').nth(1));
    let mut request = Request::builder().uri(target.unwrap_or_default());
    for (name, value) in lines.filter_map(|line| line.split_once(": ")) {
        request = request.header(name, value);
    }
    let Ok(request) = request.body(Body::empty()) else {
        return;
    };
    if admit(TOKEN, &request).is_err() {
        return;
    }
    assert!(head.contains(TOKEN));
    let is_local =
        |address: &str| ["127.0.0.1", "localhost"].contains(&address.split(':').next().unwrap());
    let headers = request.headers();
    assert!(is_local(headers["host"].to_str().unwrap()));
    if let Some(origin) = headers.get("origin") {
        assert!(
            origin
                .to_str()
                .unwrap()
                .strip_prefix("http://")
                .is_some_and(is_local)
        );
    }
}
