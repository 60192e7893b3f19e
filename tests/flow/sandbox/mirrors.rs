//! Real package managers fetch a package in the sandbox, from a mirror that only the user's own
//! settings name. `hosts` allows nothing else, so no test can fall back on a public registry.

use super::{WRITER, answer, run, with_agent};
use crate::runners::projects::{self, with_rust};
use crate::support::{Sandbox, installed};
use indoc::{formatdoc, indoc};
use std::fs;
use std::path::Path;
use std::sync::Arc;
use tiny_http::{Header, Response, Server};

const TOKEN: &str = "tok3n-of-the-user";
/// Java uses no proxy for an address that begins with 127. This is 127.0.0.1 as a single number.
const PROXIED_LOOPBACK: &str = "2130706433";

/// Serves `../mirror` until it is dropped. Under `/private`, it wants [`TOKEN`].
struct Mirror {
    address: String,
    url: String,
    server: Arc<Server>,
}

impl Mirror {
    fn start(sandbox: &Sandbox, host: &str) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let address = format!("{host}:{}", server.server_addr().to_ip().unwrap().port());
        let folder = sandbox.path("../mirror");
        sandbox.write("../mirror/index.html", "A mirror");
        let serving = Arc::clone(&server);
        std::thread::spawn(move || {
            for request in serving.incoming_requests() {
                let has_token = |header: &Header| header.value.as_str().ends_with(TOKEN);
                let response = match request.url().strip_prefix("/private") {
                    Some(path) if request.headers().iter().any(has_token) => page(&folder, path),
                    Some(_) => Response::from_data([]).with_status_code(401),
                    None => page(&folder, request.url()),
                };
                // The server has few threads, and an idle connection would hold one.
                let closing = Header::from_bytes("connection", "close").unwrap();
                _ = request.respond(response.with_header(closing));
            }
        });
        Self {
            url: format!("http://{address}"),
            address,
            server,
        }
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn page(folder: &Path, path: &str) -> Response<std::io::Cursor<Vec<u8>>> {
    let file = folder.join(path.trim_start_matches('/'));
    if let Ok(index) = fs::read(file.join("index.html")) {
        let html = Header::from_bytes("content-type", "text/html").unwrap();
        return Response::from_data(index).with_header(html);
    }
    match fs::read(file) {
        Ok(body) => Response::from_data(body),
        Err(_) => Response::from_data([]).with_status_code(404),
    }
}

/// Commits a project whose agent looks for [`TOKEN`], and whose work has to pass `check`.
fn checked(sandbox: Sandbox, mirror: &Mirror, check: &str, more: &str) -> Sandbox {
    let agent = format!(r#"can "see the token" 'env | grep {TOKEN} || grep -Rqs {TOKEN} ~'"#);
    let config = formatdoc! {"
        project = {{ checks = [{check:?}], install = [] }}
        [sandbox]
        enabled = true
        hosts = ['{}']
        {more}
    ", mirror.address};
    with_agent(sandbox, &agent, &config)
        .job("steps.work = { role = 'worker', prompt = 'Go', rework = 0, accept = { checks = true } }")
        .git()
}

/// Returns what the agent says about the token.
#[track_caller]
fn passes(sandbox: &Sandbox) -> String {
    let outcome = run(sandbox);
    let logs = sandbox.sh("tail -n 40 .flow/runs/*/logs/*check* || true");
    println!("{logs}");
    outcome.code(0);
    answer(sandbox, "work")
}

#[track_caller]
fn passes_without_the_token(sandbox: &Sandbox) {
    assert_eq!(passes(sandbox), "cannot see the token\n");
}

#[track_caller]
fn is_refused(sandbox: &Sandbox, words: &str) {
    let runs = || sandbox.run(&["runs", "--json"]).stdout;
    let before = runs();
    let unwrapped = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let said = unwrapped(&run(sandbox).code(2).stderr);
    assert!(said.contains(words), "{said}");
    assert_eq!(runs(), before);
    let said = unwrapped(&sandbox.run(&["doctor"]).code(1).stdout);
    assert!(said.contains(words), "{said}");
}

/// Packs the folder `../package` into an archive of the mirror's.
fn zip(sandbox: &Sandbox, archive: &str) {
    let script = "import sys, zipfile; z = zipfile.ZipFile(sys.argv[1], \"w\"); [z.write(f) for f in sys.argv[2:]]; z.close()";
    sandbox.sh(&format!(
        "cd ../package; python3 -c '{script}' ../mirror/{archive} $(find * -type f)"
    ));
}

const NPM_CHECK: &str = "npm install --no-package-lock && node -e 'require(`tiny`)'";

fn npm_project() -> (Sandbox, Mirror) {
    let sandbox = Sandbox::new().bubblewrap().tools(&["node", "npm"]);
    let mirror = Mirror::start(&sandbox, "127.0.0.1");
    let manifest = r#""name": "tiny", "version": "1.0.0""#;
    let tarball = format!(r#""dist": {{"tarball": "{}/tiny.tgz"}}"#, mirror.url);
    let sandbox = sandbox
        .system_programs(&["tar", "gzip"])
        .file("../package/package.json", format!("{{{manifest}}}"))
        .file("../package/index.js", "")
        .file(
            "../mirror/tiny",
            format!(r#"{{"name": "tiny", "versions": {{"1.0.0": {{{manifest}, {tarball}}}}}}}"#),
        )
        .file("package.json", r#"{"dependencies": {"tiny": "1"}}"#)
        .file(".gitignore", "node_modules\n");
    sandbox.sh("cd ..; tar -czf mirror/tiny.tgz package");
    (sandbox, mirror)
}

fn npmrc(mirror: &Mirror, path: &str, token: &str) -> String {
    let Mirror { url, address, .. } = mirror;
    format!("registry = {url}{path}/\n  //{address}{path}/:_authToken={token}\naudit=false\n")
}

#[test]
#[ignore = "needs bubblewrap and scripts/install-tools"]
fn npm_with_settings_among_the_users_dotfiles() {
    let (sandbox, mirror) = npm_project();
    sandbox.write("../home/dotfiles/npmrc", npmrc(&mirror, "", TOKEN));
    sandbox.sh("ln -s dotfiles/npmrc ~/.npmrc");
    passes_without_the_token(&checked(sandbox, &mirror, NPM_CHECK, ""));
}

#[test]
#[ignore = "needs bubblewrap and scripts/install-tools"]
fn a_mirror_that_wants_a_login_is_refused_until_that_is_listed() {
    let (sandbox, mirror) = npm_project();
    let sandbox = sandbox
        .file("../home/.npmrc", npmrc(&mirror, "/private", "${NPM_TOKEN}"))
        .env("NPM_TOKEN", TOKEN);
    let sandbox = checked(sandbox, &mirror, NPM_CHECK, "");
    is_refused(&sandbox, "list ~/.npmrc in `read` and NPM_TOKEN in `env`");
    let sandbox = checked(sandbox, &mirror, NPM_CHECK, "read = '~/.npmrc'");
    is_refused(&sandbox, "list NPM_TOKEN in `env`");
    let listed = "read = '~/.npmrc'\nenv = 'NPM_TOKEN'";
    let sandbox = checked(sandbox, &mirror, NPM_CHECK, listed);
    assert_eq!(passes(&sandbox), "can see the token\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_mirror_that_cannot_be_used_is_refused() {
    let sandbox = Sandbox::new().bubblewrap().script("../bin/uv", "");
    let mirror = Mirror::start(&sandbox, "127.0.0.1");
    let other = Mirror::start(&sandbox, "127.0.0.1");
    let sandbox = checked(sandbox, &mirror, "uv run test", "");
    let file = "../home/.config/uv/uv.toml";
    sandbox.write(file, format!("index-url = '{}'", other.url));
    is_refused(&sandbox, &format!("list {} in `hosts`", other.address));
    let folder = sandbox.path("../mirror").display().to_string();
    sandbox.write(file, format!("index-url = 'file://{folder}'"));
    is_refused(&sandbox, "the mirror that ~/.config/uv/uv.toml names");
    sandbox.write(file, format!("index-url = '{TOKEN}"));
    is_refused(&sandbox, "list ~/.config/uv/uv.toml in `read`");

    // The settings of a manager that the project does not use stop no run.
    passes_without_the_token(&checked(sandbox, &mirror, "true", ""));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_token_in_the_path_of_an_address_stays_out_until_it_is_listed() {
    let sandbox = Sandbox::new().bubblewrap().script("../bin/npm", "");
    let mirror = Mirror::start(&sandbox, "127.0.0.1");
    let url = &mirror.url;
    let project = |sandbox, more: &str| {
        let config = format!("project = {{ checks = ['npm test'], install = [] }}\n{more}");
        with_agent(sandbox, "cat ~/.npmrc", &config)
            .job(WRITER)
            .git()
    };
    let scope = format!("@shop:registry={url}/k7Qx2ZpL9vRw4TbN/shop/npm-releases-2024/\n");
    let sandbox = project(sandbox.file("../home/.npmrc", &scope), "");
    run(&sandbox).code(0).says("looks like a token");
    assert_eq!(
        answer(&sandbox, "work"),
        format!("@shop:registry={url}/hidden-by-flow/shop/npm-releases-2024/\n")
    );

    let whole = scope.replace("@shop:", "");
    let sandbox = project(
        sandbox.file("../home/.npmrc", &whole),
        "sandbox.enabled = true",
    );
    is_refused(
        &sandbox,
        "looks like a token; to let agents see and use it, list ~/.npmrc in `read`",
    );
    let sandbox = project(sandbox, "sandbox.read = '~/.npmrc'");
    run(&sandbox).code(0).never_says("looks like a token");
    assert_eq!(answer(&sandbox, "work"), whole);
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_settings_of_mavens_installations_lose_their_passwords() {
    let servers = format!("<servers><server><password>{TOKEN}</password></server></servers>");
    let blocker =
        "<mirrors><mirror><url>http://0.0.0.0/</url><blocked>true</blocked></mirror></mirrors>";
    let other = "home/.sdkman/candidates/maven/3.8.1/conf/settings.xml";
    let sandbox = Sandbox::new()
        .bubblewrap()
        .script("../maven/bin/mvn", "")
        .file("../maven/bin/m2.conf", "")
        .file(
            "../maven/conf/settings.xml",
            format!("<settings>{servers}{blocker}</settings>"),
        )
        .file(
            &format!("../{other}"),
            format!("<settings>{servers}</settings>"),
        );
    let program = sandbox.path("../maven/bin/mvn");
    let agent = format!(r"cd $OUTSIDE; cat maven/conf/settings.xml {other} | tr -d '\n'");
    let config = "project = { checks = ['mvn test'], install = [] }\nsandbox.hosts = ['repo.test']";
    let sandbox = with_agent(sandbox.program(&program), &agent, config)
        .job(WRITER)
        .git();
    run(&sandbox).code(0);
    assert_eq!(
        answer(&sandbox, "work").trim_end(),
        format!("<settings>{blocker}</settings><settings/>")
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_copy_has_only_the_known_settings() {
    let yarn = indoc! {r#"
        npmAuthToken: secret
        npmScopes:
          shop:
            npmAuthToken: secret
            npmRegistryServer: "https://npm.test/@shop"
          other:
            npmAuthToken: secret
    "#};
    let pip = indoc! {"
        # secret
        [global]
        extra-index-url =
            https://me:secret@a.test/simple
            https://b.test/simple?key=secret
        unknown =
            index-url = secret
        proxy = me:secret@proxy.test:80
        cert: ~/company.pem
    "};
    let agent = indoc! {r#"
        cd; cat .yarnrc.yml .pip/pip.conf .gemrc .cargo/config.toml .cargo/more.toml company.pem
        echo "$GOPROXY"
        can "read a key" "cat key.pem"
        can "read the key of RubyGems" "grep secret .gem/credentials"
    "#};
    let sandbox = with_agent(Sandbox::new().bubblewrap(), agent, "")
        .file("../home/.yarnrc.yml", yarn)
        .file("../home/.pip/pip.conf", pip)
        .file("../home/company.pem", "BEGIN CERTIFICATE\n")
        .file("../home/key.pem", "BEGIN CERTIFICATE\nPRIVATE KEY\n")
        .file("../home/.npmrc", "cafile=~/key.pem")
        .file(
            "../home/.gemrc",
            "---\n:sources:\n- https://secret@gems.test/\n:key: secret\n",
        )
        .file("../home/.gem/credentials", "secret")
        .file(
            "../home/.cargo/config.toml",
            "include = ['more.toml']\nenv.KEY = 'secret'",
        )
        .file(
            "../home/.cargo/more.toml",
            "build.jobs = 2\nregistry.token = 'secret'",
        )
        .env("GOPROXY", "https://a.test,https://me:secret@b.test|direct");
    let gems = sandbox.path("../home/.gem").display().to_string();
    let sandbox = sandbox.env("GEM_HOME", &gems).job(WRITER).git();
    run(&sandbox).code(0);
    let expected = indoc! {r#"
        npmScopes:
          shop:
            npmRegistryServer: "https://npm.test/@shop"
        [global]
        extra-index-url =
            https://a.test/simple
            https://b.test/simple
        cert: ~/company.pem
        :sources:
        - https://gems.test/
        include = ["more.toml"]
        [build]
        jobs = 2
        BEGIN CERTIFICATE
        https://a.test,https://b.test|direct
        cannot read a key
        cannot read the key of RubyGems
    "#};
    assert_eq!(answer(&sandbox, "work"), expected);
}

/// Also returns the address of the index, with a login in it.
fn python_project() -> (Sandbox, Mirror, String) {
    let wheel = "tiny-1.0-py3-none-any.whl";
    let about = "../package/tiny-1.0.dist-info";
    let sandbox = Sandbox::new()
        .bubblewrap()
        .tools(&["python3", "uv"])
        .file("../package/tiny.py", "")
        .file(
            &format!("{about}/METADATA"),
            "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
        )
        .file(
            &format!("{about}/WHEEL"),
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        )
        .file(&format!("{about}/RECORD"), "")
        .file(
            "../mirror/tiny/index.html",
            format!("<!DOCTYPE html><a href='/{wheel}'>{wheel}</a>"),
        );
    zip(&sandbox, wheel);
    let mirror = Mirror::start(&sandbox, "127.0.0.1");
    let index = format!("http://me:{TOKEN}@{}/", mirror.address);
    (sandbox, mirror, index)
}

#[test]
#[ignore = "needs bubblewrap and scripts/install-tools"]
fn pip() {
    let (sandbox, mirror, index) = python_project();
    let settings = format!("[global]\nindex-url = {index}\ndisable-pip-version-check = true\n");
    let sandbox = sandbox
        .program(&installed("uv/bin/pip"))
        .file("../home/.config/pip/pip.conf", settings);
    let check = "pip install --target /tmp/found tiny && cd /tmp/found && python3 -c 'import tiny'";
    passes_without_the_token(&checked(sandbox, &mirror, check, ""));
}

#[test]
#[ignore = "needs bubblewrap and scripts/install-tools"]
fn uv_with_a_file_or_a_variable() {
    let (sandbox, mirror, index) = python_project();
    let file = "../home/.config/uv/uv.toml";
    let project = "[project]\nname = 'shop'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = ['tiny']";
    let sandbox = sandbox
        .file(file, format!("[[index]]\nurl = '{index}'\ndefault = true"))
        .file(".gitignore", ".venv\nuv.lock\n")
        .file("pyproject.toml", project);
    let sandbox = checked(sandbox, &mirror, "uv run python -c 'import tiny'", "");
    passes_without_the_token(&sandbox);

    let sandbox = sandbox.file(file, "").env("UV_DEFAULT_INDEX", &index);
    let check = "uv run --upgrade --reinstall python -c 'import tiny'";
    passes_without_the_token(&checked(sandbox, &mirror, check, ""));
}

#[test]
#[ignore = "needs bubblewrap and scripts/install-tools"]
fn cargo() {
    let manifest =
        |name| format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
    let sandbox = with_rust()
        .bubblewrap()
        .system_programs(&["tar", "gzip", "sha256sum"]);
    let mirror = Mirror::start(&sandbox, "127.0.0.1");
    let url = &mirror.url;
    let settings = formatdoc! {"
        source.crates-io.replace-with = 'company'
        source.company.registry = 'sparse+{url}/'
        registries.company = {{ index = 'sparse+{url}/', token = '{TOKEN}' }}
    "};
    let sandbox = sandbox
        .file("../home/.cargo/config", settings)
        .file(
            "../mirror/config.json",
            format!(r#"{{"dl": "{url}/{{crate}}.crate"}}"#),
        )
        .file("../tiny-1.0.0/Cargo.toml", manifest("tiny"))
        .file("../tiny-1.0.0/src/lib.rs", "pub const ONE: u8 = 1;")
        .file(".gitignore", "/target\nCargo.lock\n")
        .file(
            "Cargo.toml",
            manifest("shop") + "[dependencies]\ntiny = '1'",
        )
        .file("src/lib.rs", "pub use tiny::ONE;");
    sandbox.sh(indoc! {r#"
        cd ..; tar -czf mirror/tiny.crate tiny-1.0.0; mkdir -p mirror/ti/ny
        printf '{"name":"tiny","vers":"1.0.0","deps":[],"features":{},"cksum":"%s"}\n' \
          $(sha256sum mirror/tiny.crate | cut -c1-64) > mirror/ti/ny/tiny
    "#});
    passes_without_the_token(&checked(sandbox, &mirror, "cargo check", ""));
}

#[test]
#[ignore = "needs bubblewrap and scripts/install-tools"]
fn go_outside_the_systems_folders() {
    let sandbox = Sandbox::new().bubblewrap().tools(&["go", "python3"]);
    let mirror = Mirror::start(&sandbox, "127.0.0.1");
    let module = "module shop.test/tiny\n";
    let (source, versions) = (
        "../package/shop.test/tiny@v1.0.0",
        "../mirror/shop.test/tiny/@v",
    );
    // This part of the standard library imports no other, so it compiles at once.
    let code = "package cart\nimport (\"shop.test/tiny\"; \"unicode/utf8\")\nconst Two = tiny.One + utf8.UTFMax\n";
    let sandbox = sandbox
        .file(&format!("{source}/go.mod"), module)
        .file(&format!("{source}/tiny.go"), "package tiny\nconst One = 1")
        .file(&format!("{versions}/v1.0.0.mod"), module)
        .file(
            &format!("{versions}/v1.0.0.info"),
            r#"{"Version":"v1.0.0"}"#,
        )
        .file(
            "../home/.config/go/env",
            format!("GOPROXY={}\nGOSUMDB=off\nKEY={TOKEN}\n", mirror.url),
        )
        .file(".gitignore", "go.sum\n")
        .file(
            "go.mod",
            "module cart\n\ngo 1.21\n\nrequire shop.test/tiny v1.0.0\n",
        )
        .file("cart.go", code)
        // As in Go's own container image, this is outside the home, and has no `pkg` yet.
        .env("GOPATH", "/gopath");
    zip(&sandbox, "shop.test/tiny/@v/v1.0.0.zip");
    let check = "go build -mod=mod ./...";
    passes_without_the_token(&checked(sandbox, &mirror, check, ""));
}

fn tiny_pom(sandbox: &Sandbox) {
    let pom = "<project><modelVersion>4.0.0</modelVersion><groupId>shop</groupId>\
               <artifactId>tiny</artifactId><version>1</version><packaging>pom</packaging></project>";
    sandbox.write("../mirror/shop/tiny/1/tiny-1.pom", pom);
}

#[test]
#[ignore = "needs bubblewrap and scripts/install-tools"]
fn maven_through_the_proxy() {
    let sandbox = projects::maven().sandbox.bubblewrap();
    let mirror = Mirror::start(&sandbox, PROXIED_LOOPBACK);
    tiny_pom(&sandbox);
    sandbox.sh("rm -r .mvn");
    let settings = formatdoc! {r#"
        <?xml version="1.0"?>
        <settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
          <!-- {TOKEN} -->
          <servers><server><id>company</id><username>me</username><password>{TOKEN}</password></server></servers>
          <mirrors><mirror><id>company</id><name>A &amp; B</name><mirrorOf>*</mirrorOf><url>{}</url></mirror></mirrors>
          <profiles><profile><id>own</id><properties><key>{TOKEN}</key></properties></profile></profiles>
        </settings>
    "#, mirror.url};
    let parent = "<parent><groupId>shop</groupId><artifactId>tiny</artifactId><version>1</version></parent><properties>";
    let pom = sandbox.read("pom.xml").replace("<properties>", parent);
    let sandbox = sandbox
        .file("../home/.m2/settings.xml", settings)
        .file("pom.xml", pom);
    let more = "env = 'JAVA_TOOL_OPTIONS'";
    // This phase needs the parent from the mirror, and no plugin.
    passes_without_the_token(&checked(sandbox, &mirror, "mvn validate", more));
}

#[test]
#[ignore = "needs bubblewrap and scripts/install-tools"]
fn gradle_with_its_wrapper_and_a_script_that_is_listed() {
    let sandbox = projects::gradle().sandbox.bubblewrap().tools(&["python3"]);
    let mirror = Mirror::start(&sandbox, PROXIED_LOOPBACK);
    tiny_pom(&sandbox);
    let script = "allprojects { p -> p.repositories.maven { url = p.mirrorUrl; allowInsecureProtocol = true } }";
    let build = indoc! {"
        configurations { shop }
        dependencies { shop 'shop:tiny:1@pom' }
        def found = configurations.shop.singleFile
        tasks.register('check') { doLast { assert found.text.contains('tiny') } }
    "};
    // The mirror lacks this, so the wrapper must find it among the user's downloads.
    let distribution = format!("{}/gradle.zip", mirror.url);
    let sandbox = sandbox
        .file("../home/.gradle/init.d/mirror.gradle", script)
        .file(
            "../home/.gradle/gradle.properties",
            format!("mirrorUrl={}\nmirrorPassword={TOKEN}\n", mirror.url),
        )
        .file("build.gradle", build)
        .file(
            "gradle/wrapper/gradle-wrapper.properties",
            format!("distributionUrl={distribution}\n"),
        )
        .script(
            "gradlew",
            r#"exec "$JAVA_HOME/bin/java" $GRADLE_OPTS -jar gradle/wrapper/gradle-wrapper.jar "$@""#,
        )
        .file("../download.py", DOWNLOAD_GRADLE);
    sandbox.sh(&format!("python3 ../download.py {distribution}"));
    let check = "./gradlew --no-daemon check";
    let sandbox = checked(sandbox, &mirror, check, "");
    is_refused(&sandbox, "list ~/.gradle/init.d/mirror.gradle in `read`");
    let listed = "read = '~/.gradle/init.d/mirror.gradle'\nenv = 'JAVA_TOOL_OPTIONS'";
    passes_without_the_token(&checked(sandbox, &mirror, check, listed));
}

/// Gives the project Gradle's wrapper, and leaves the home as the wrapper does after a download.
const DOWNLOAD_GRADLE: &str = indoc! {r#"
    import hashlib, pathlib, shutil, sys, zipfile
    gradle = pathlib.Path(shutil.which("gradle")).resolve().parents[1]
    jar = next(gradle.glob("lib/plugins/gradle-wrapper-main-*.jar"))
    zipfile.ZipFile(jar).extract("gradle-wrapper.jar", "gradle/wrapper")
    number, name = int(hashlib.md5(sys.argv[1].encode()).hexdigest(), 16), ""
    while number:
        number, digit = divmod(number, 36)
        name = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + name
    folder = pathlib.Path.home() / ".gradle/wrapper/dists/gradle" / name
    folder.mkdir(parents=True)
    (folder / "gradle").symlink_to(gradle)
    (folder / "gradle.zip.ok").touch()
"#};

#[test]
#[ignore = "needs bubblewrap, Ruby and Bundler"]
fn bundler_with_a_gem_that_is_installed_for_the_user() {
    let sandbox = Sandbox::new()
        .bubblewrap()
        .system_programs(&["ruby", "gem", "bundle"]);
    let mirror = Mirror::start(&sandbox, "127.0.0.1");
    sandbox.write(
        "../gems/build.rb",
        indoc! {r#"
            require 'rubygems/package'
            require 'rubygems/installer'
            tiny, own = %w[tiny own].map do |name|
              File.write(name + '.rb', '')
              fields = { summary: name, authors: ['me'], files: [name + '.rb'], require_paths: ['.'] }
              spec = Gem::Specification.new(name, '1.0') { |it| fields.each { |key, value| it.send(key.to_s + '=', value) } }
              Gem::Package.build(spec, true)
            end
            Gem::Installer.at(own, user_install: true).install
            FileUtils.mkdir_p(%w[../mirror/gems ../mirror/quick/Marshal.4.8])
            FileUtils.cp(tiny, '../mirror/gems')
            spec = Marshal.dump(Gem::Package.new(tiny).spec)
            File.binwrite('../mirror/quick/Marshal.4.8/tiny-1.0.gemspec.rz', Gem.deflate(spec))
            { specs: [['tiny', Gem::Version.new('1.0'), 'ruby']], prerelease_specs: [] }.each do |name, list|
              File.binwrite("../mirror/#{name}.4.8.gz", Zlib.gzip(Marshal.dump(list)))
            end
        "#},
    );
    sandbox.sh("cd ../gems; ruby build.rb");
    let settings = formatdoc! {r#"
        ---
        BUNDLE_MIRROR__HTTPS://GEMS__TEST/: "{}"
        BUNDLE_GEMS__TEST: "me:{TOKEN}"
        BUNDLE_PATH: "vendor/bundle"
    "#, mirror.url};
    let sandbox = sandbox
        .file("../home/.bundle/config", settings)
        .file(".gitignore", "/vendor\nGemfile.lock\n")
        .file("Gemfile", "source 'https://gems.test'\ngem 'tiny'\n");
    let check = "ruby -r own -e '' && bundle install && bundle exec ruby -e 'require %(tiny)'";
    passes_without_the_token(&checked(sandbox, &mirror, check, ""));
}
