use super::member::Member;
use super::server::answer_line;

/// Serves a member whose run has ended. Each response is one line.
pub fn mcp(text: &str) {
    let member = Member {
        address: "/nonexistent".into(),
        step: "work".into(),
    };
    for line in text.lines() {
        let response = answer_line(&member, line.as_bytes());
        assert!(response.is_none_or(|it| it.lines().count() == 1));
    }
}
