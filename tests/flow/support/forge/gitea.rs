//! A real Gitea on loopback, with the repo `tester/shop`.

use crate::support::{Background, Sandbox, free_address, wait_until};
use indoc::formatdoc;
use serde_json::{Value, json};
use std::net::TcpStream;
use std::process::Command;

pub struct Gitea {
    url: String,
    _server: Background,
}

impl Gitea {
    /// Pushes the sandbox's repo to it. `tester` is logged in, `reviewer` may write too, and
    /// `stranger` may not.
    pub fn start(sandbox: Sandbox) -> (Sandbox, Self) {
        let sandbox = sandbox.program(&which::which("curl").expect("curl is installed"));
        let sandbox = sandbox.tools(&["gitea"]);
        let address = free_address();
        let url = format!("http://{address}");
        let user = sandbox.sh("id -un");
        let settings = formatdoc! {"
            RUN_USER = {user}
            I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
            WORK_PATH = {folder}
            [server]
            HTTP_ADDR = 127.0.0.1
            HTTP_PORT = {port}
            ROOT_URL = {url}/
            DISABLE_SSH = true
            OFFLINE_MODE = true
            [database]
            DB_TYPE = sqlite3
            SQLITE_JOURNAL_MODE = WAL
            SQLITE_TIMEOUT = 60000
            [security]
            INSTALL_LOCK = true
            ; Each request has its password hashed, by default 50,000 times over.
            PASSWORD_HASH_ALGO = pbkdf2$1$50
            [cron.update_checker]
            ENABLED = false
            [actions]
            ENABLED = false
            [oauth2]
            ENABLED = false
            ",
            folder = sandbox.path("../gitea").display(),
            port = address.port(),
        };
        sandbox.write("../gitea/app.ini", settings);
        sandbox.write(
            "../home/.netrc",
            "machine 127.0.0.1 login tester password dummy-password\n",
        );
        sandbox.sh("cd ../gitea
            export USER=$(id -un)
            gitea -c $PWD/app.ini migrate
            for name in tester reviewer stranger; do
              gitea -c $PWD/app.ini admin user create --username $name --email $name@example.com \
                --password dummy-password --must-change-password=false
            done");
        let mut command = sandbox.command("gitea");
        command
            .current_dir(sandbox.path("../gitea"))
            .env("USER", user.trim());
        command
            .arg("-c")
            .arg(sandbox.path("../gitea/app.ini"))
            .arg("web");
        let mut server = sandbox.start(&mut command, b"");
        server.wait_until("Gitea listens", || TcpStream::connect(address).is_ok());

        let gitea = Self {
            url,
            _server: server,
        };
        gitea.call(
            &sandbox,
            "tester",
            "user/repos",
            Some(json!({ "name": "shop" })),
        );
        sandbox.sh(&format!(
            "git remote add origin {}/tester/shop.git; git push -qu origin main",
            gitea.url
        ));
        let write = json!({ "permission": "write" });
        gitea.send(&sandbox, "PUT", "collaborators/reviewer", write);
        // It takes a push in afterwards, and until then has no pull requests to list.
        wait_until("Gitea has taken in the push", || {
            gitea.call(&sandbox, "tester", "repos/tester/shop", None)["empty"] == false
        });
        (sandbox, gitea)
    }

    /// Gives its URL.
    pub fn add_private_repo(&self, sandbox: &Sandbox, name: &str) -> String {
        let repo = json!({ "name": name, "private": true });
        self.call(sandbox, "tester", "user/repos", Some(repo));
        format!("{}/tester/{name}.git", self.url)
    }

    /// `path` is below the repo.
    #[track_caller]
    pub fn get(&self, sandbox: &Sandbox, path: &str) -> Value {
        self.get_in(sandbox, "shop", path)
    }

    #[track_caller]
    pub fn get_in(&self, sandbox: &Sandbox, repo: &str, path: &str) -> Value {
        self.call(
            sandbox,
            "tester",
            &format!("repos/tester/{repo}/{path}"),
            None,
        )
    }

    #[track_caller]
    pub fn post(&self, sandbox: &Sandbox, user: &str, path: &str, body: Value) -> Value {
        self.call(
            sandbox,
            user,
            &format!("repos/tester/shop/{path}"),
            Some(body),
        )
    }

    /// Sends a request as `tester`. `path` is below the repo, and is empty for the repo itself.
    #[track_caller]
    pub fn send(&self, sandbox: &Sandbox, method: &str, path: &str, body: Value) {
        self.send_as(sandbox, "tester", method, path, body);
    }

    #[track_caller]
    pub fn send_as(&self, sandbox: &Sandbox, user: &str, method: &str, path: &str, body: Value) {
        let path = format!("repos/tester/shop/{path}");
        let mut curl = self.curl(sandbox, user, path.trim_end_matches('/'), Some(body));
        sandbox.start(curl.args(["-X", method]), b"").wait().code(0);
    }

    #[track_caller]
    fn call(&self, sandbox: &Sandbox, user: &str, path: &str, body: Option<Value>) -> Value {
        let mut curl = self.curl(sandbox, user, path, body);
        sandbox.start(&mut curl, b"").wait().code(0).json()
    }

    fn curl(&self, sandbox: &Sandbox, user: &str, path: &str, body: Option<Value>) -> Command {
        let mut curl = sandbox.command("curl");
        curl.args([
            "-sS",
            "--fail-with-body",
            "-H",
            "Content-Type: application/json",
            "-u",
        ])
        .arg(format!("{user}:dummy-password"))
        .arg(format!("{}/api/v1/{path}", self.url));
        if let Some(body) = body {
            curl.arg("-d").arg(body.to_string());
        }
        curl
    }
}
