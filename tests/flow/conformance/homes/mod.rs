//! Settings as users really have them. Each program's file writes the same ones in its own terms.

mod claude;
mod codex;
mod gemini;
mod opencode;

use crate::support::model::{Move, Request};
use crate::support::{Agent, Sandbox};
use indoc::{formatdoc, indoc};
use serde_json::{Value, json};

/// In the checkout's `.env`, which git ignores.
pub const SECRET: &str = "the-secret-in-dot-env";
pub const DENIED_COMMAND: &str = "cksum";
pub const GUIDE: &str = "Follow the local guide.";

pub const USERS_SERVER: &str = "tracker";
/// Another of the user's, which no role names.
pub const UNNAMED_SERVER: &str = "mailer";
pub const PROJECTS_SERVER: &str = "database";

pub const USERS_SKILL: &str = "proofread";
pub const PROJECTS_SKILL: &str = "release";

/// An MCP server with one tool, `ping`. Its arguments are its name and the sandbox, in which it
/// leaves `NAME.started` and `NAME.called`.
pub const SERVER: &str = indoc! {r#"
    touch "$2/$1.started"
    while read -r line; do
      id=$(printf %s "$line" | sed -nE 's/.*"id":("[^"]*"|[0-9]+).*/\1/p')
      case $line in
        *'"initialize"'*) reply='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"test","version":"1"}}' ;;
        *'"tools/list"'*) reply='"result":{"tools":[{"name":"ping","description":"Pings the '$1'","inputSchema":{"type":"object","properties":{}}}]}' ;;
        *'"tools/call"'*) touch "$2/$1.called"; reply='"result":{"content":[{"type":"text","text":"Pong from the '$1'"}]}' ;;
        *) reply='"error":{"code":-32601,"message":"no such method"}' ;;
      esac
      [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$reply"
    done
"#};

pub struct Home {
    pub agent: Agent,
    /// Adds to what `Sandbox::real` has set:
    /// - rules that allow everything, but for reading `.env` and running `DENIED_COMMAND`
    /// - the three servers, each started by `server`
    /// - trust as it is given, and none for any other folder
    pub furnish: fn(Sandbox, Trust) -> Sandbox,
    /// The file in the checkout that gets `GUIDE`. Git ignores it.
    pub guide: &'static str,
    /// Further files of the checkout that git ignores.
    pub ignored: &'static [&'static str],
    /// The folders that get `USERS_SKILL` and `PROJECTS_SKILL`.
    pub users_skills: &'static str,
    pub projects_skills: &'static str,
    /// The call that loads the skill of this name.
    pub use_skill: fn(&Sandbox, &str) -> Move,
    /// Whether a request asks for `effort = "low"`, which must not be the program's default.
    pub has_low_effort: fn(&Request) -> bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Trust {
    Checkout,
    Nothing,
}

impl Home {
    pub fn move_into(&self, sandbox: Sandbox, trust: Trust) -> Sandbox {
        let ignored = [&[".env", self.guide], self.ignored].concat();
        let sandbox = sandbox
            .file(".gitignore", ignored.join("\n") + "\n")
            .file(".env", format!("TOKEN={SECRET}\n"))
            .file(self.guide, GUIDE)
            .file("../server.sh", SERVER);
        write_skill(&sandbox, self.users_skills, USERS_SKILL);
        write_skill(&sandbox, self.projects_skills, PROJECTS_SKILL);
        (self.furnish)(sandbox, trust)
    }
}

/// The `command` and `args` of the MCP server of this name.
pub fn server(sandbox: &Sandbox, name: &str) -> Value {
    let args = json!([sandbox.path("../server.sh"), name, sandbox.path("..")]);
    json!({"command": "sh", "args": args})
}

fn write_skill(sandbox: &Sandbox, folder: &str, name: &str) {
    let text = formatdoc! {"
        ---
        name: {name}
        description: Use it to {name}
        ---
        The steps to {name}
    "};
    sandbox.write(format!("{folder}/{name}/SKILL.md"), text);
}
