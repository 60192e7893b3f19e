//! A package index on loopback, for Python's and JavaScript's package managers.

use super::{Sandbox, tools};
use serde_json::json;
use sha1::{Digest, Sha1};
use std::collections::HashMap;
use std::fs;
use std::process::Command;
use std::sync::Arc;
use tiny_http::{Header, Response, Server};

/// Each exports its own name.
const NPM_PACKAGES: [&str; 2] = ["present", "added"];

/// The type and the body, by path.
type Pages = HashMap<String, (&'static str, Vec<u8>)>;

/// Serves the wheels of scripts/install-tools and [`NPM_PACKAGES`] until it is dropped.
pub struct Registry {
    pub url: String,
    server: Arc<Server>,
}

impl Registry {
    pub fn start() -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let url = format!("http://{}", server.server_addr());
        let mut pages = python_pages();
        pages.extend(NPM_PACKAGES.iter().flat_map(|name| npm_pages(name, &url)));
        let serving = Arc::clone(&server);
        std::thread::spawn(move || {
            for request in serving.incoming_requests() {
                let response = match pages.get(request.url()) {
                    Some((kind, body)) => Response::from_data(body.clone())
                        .with_header(Header::from_bytes("content-type", *kind).unwrap()),
                    None => Response::from_data([]).with_status_code(404),
                };
                // The server has few threads, and an idle connection would hold one.
                _ = request.respond(
                    response.with_header(Header::from_bytes("connection", "close").unwrap()),
                );
            }
        });
        Self { url, server }
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn python_pages() -> Pages {
    let mut pages = Pages::new();
    for wheel in fs::read_dir(tools::installed("wheels"))
        .unwrap()
        .map(Result::unwrap)
    {
        let file = wheel.file_name().into_string().unwrap();
        let Some((name, _)) = file.split_once('-') else {
            continue;
        };
        let link = format!("<!DOCTYPE html><a href=\"/wheels/{file}\">{file}</a>");
        pages.insert(
            format!("/simple/{}/", name.to_lowercase().replace('_', "-")),
            ("text/html", link.into()),
        );
        pages.insert(
            format!("/wheels/{file}"),
            ("application/zip", fs::read(wheel.path()).unwrap()),
        );
    }
    pages
}

fn npm_pages(name: &str, url: &str) -> Pages {
    let mut manifest = json!({"name": name, "version": "1.0.0"});
    let folder = tempfile::tempdir().unwrap();
    let package = folder.path().join("package");
    fs::create_dir(&package).unwrap();
    fs::write(package.join("package.json"), manifest.to_string()).unwrap();
    fs::write(
        package.join("index.js"),
        format!("module.exports = '{name}';\n"),
    )
    .unwrap();
    let packed = Command::new("tar")
        .args(["-czf", "-", "package"])
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(packed.status.success(), "{packed:?}");

    let path = format!("/{name}/-/{name}-1.0.0.tgz");
    let checksum: String = Sha1::digest(&packed.stdout)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    manifest["dist"] = json!({"tarball": format!("{url}{path}"), "shasum": checksum});
    let versions = json!({
        "name": name,
        "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": manifest},
        "time": {"1.0.0": "2020-01-01T00:00:00.000Z"},
    });
    Pages::from([
        (
            format!("/{name}"),
            ("application/json", versions.to_string().into()),
        ),
        (path, ("application/gzip", packed.stdout)),
    ])
}

impl Sandbox {
    /// Has pip, uv, npm, pnpm and yarn ask this registry alone. Poetry takes its index from the project.
    pub fn registry(self, registry: &Registry) -> Self {
        let url = registry.url.as_str();
        let index = format!("{url}/simple");
        let settings = [
            ("PIP_CONFIG_FILE", "/dev/null"),
            ("PIP_INDEX_URL", &index),
            ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
            // Python compiles the few modules that a test imports when it meets them.
            ("PIP_COMPILE", "false"),
            ("UV_DEFAULT_INDEX", &index),
            ("UV_PYTHON_DOWNLOADS", "never"),
            ("POETRY_KEYRING_ENABLED", "false"),
            ("npm_config_registry", url),
            ("npm_config_audit", "false"),
            ("npm_config_update_notifier", "false"),
        ];
        let berry = format!(
            "npmRegistryServer: '{url}'\nunsafeHttpWhitelist: [127.0.0.1]\nenableTelemetry: false\n"
        );
        settings
            .iter()
            .fold(self, |sandbox, (name, value)| sandbox.env(name, value))
            .file(
                "../home/.yarnrc",
                format!("registry \"{url}\"\ndisable-self-update-check true\n"),
            )
            .file("../home/.yarnrc.yml", berry)
    }
}
