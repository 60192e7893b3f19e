//! A bare repo, and `[forge]` commands that keep their records as files in `../forge/`.

use crate::support::Sandbox;
use indoc::indoc;
use serde_json::Value;

const CONFIG: &str = indoc! {r#"
    [forge]
    issue = 'cat "$SANDBOX/forge/issue-$FLOW_NUMBER"'
    review = 'forge-review'
    pull_request = 'forge-pull-request'
    comment = 'forge-comment'
    log = 'cat "$SANDBOX/forge/$FLOW_LOG"'
"#};

/// It puts the comments that flow has posted before those of the test.
const REVIEW: &str = indoc! {r#"
    set -e
    json=$(cat "$SANDBOX/forge/review-$FLOW_NUMBER")
    posted=$(cat "$SANDBOX"/forge/posted-* 2> /dev/null | paste -sd, -)
    [ -n "$posted" ] || exec cat "$SANDBOX/forge/review-$FLOW_NUMBER"
    key='"comments":['
    rest=${json#*"$key"}
    case $rest in ]*) ;; *) rest=,$rest ;; esac
    printf %s "${json%%"$key"*}$key$posted$rest"
"#};

/// It posts whatever it is given, also twice. `../forge/before-comment` and `after-comment` are hooks.
const COMMENT: &str = indoc! {r#"
    set -e
    cd "$SANDBOX/forge"
    [ ! -e before-comment ] || . ./before-comment
    body=$(printf %s "$FLOW_BODY" | sed 's/[\\"]/\\&/g' | awk '{ printf "%s%s", sep, $0; sep = "\\n" }')
    thread=${FLOW_THREAD:+\"$FLOW_THREAD\"}
    new=$(mktemp new.XXXXXX)
    printf '{"author": "tester", "thread": %s, "body": "%s"}\n' "${thread:-null}" "$body" > $new
    number=1
    until ln $new posted-$number 2> /dev/null; do number=$((number + 1)); done
    [ ! -e after-comment ] || . ./after-comment
"#};

/// It opens a second pull request for a branch if it is asked to. `../forge/before-ACTION` and
/// `../forge/after-ACTION` are hooks. A link is made in one step, so a kill leaves no half of one.
const PULL_REQUEST: &str = indoc! {r#"
    set -e
    repo=$(basename "$PWD")
    mkdir -p "$SANDBOX/forge/$repo"
    cd "$SANDBOX/forge/$repo"
    [ ! -e ../before-$FLOW_ACTION ] || . ../before-$FLOW_ACTION
    show() {
      tab=$(printf '\t')
      body=$(sed -e 's/[\\"]/\\&/g' -e "s/$tab/"'\\t/g' $1/body | awk '{ printf "%s%s", sep, $0; sep = "\\n" }')
      printf '{"number": %s, "url": "https://forge.test/%s/pulls/%s", "body": "%s"}\n' $1 $repo $1 "$body"
    }
    case $FLOW_ACTION in
      find) for number in $(ls); do [ "$(cat $number/branch)" != "$FLOW_BRANCH" ] || show $number; done ;;
      open)
        new=$(mktemp -d "$SANDBOX/forge/new.XXXXXX")
        printf %s "$FLOW_BRANCH" > $new/branch
        printf %s "$FLOW_BASE" > $new/base
        printf %s "$FLOW_TITLE" > $new/title
        printf %s "$FLOW_BODY" > $new/body
        number=71
        until ln -sn $new $number 2> /dev/null; do number=$((number + 1)); done
        show $number ;;
      update) printf %s "$FLOW_BODY" > $FLOW_NUMBER/next; mv $FLOW_NUMBER/next $FLOW_NUMBER/body ;;
    esac
    [ ! -e ../after-$FLOW_ACTION ] || . ../after-$FLOW_ACTION
"#};

#[derive(Debug)]
pub struct PullRequest {
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
}

impl Sandbox {
    /// Commits the files so far, and pushes them to a new `../origin.git`.
    pub fn origin(self) -> Self {
        let sandbox = self.git();
        sandbox.sh("git init -q --bare ../origin.git
            git remote add origin $SANDBOX/origin.git
            git push -qu origin main");
        sandbox
    }

    /// The same, with a scripted forge. `config` is the rest of the project's configuration.
    pub fn forge(self, config: &str) -> Self {
        self.config(&format!("{config}\n{CONFIG}"))
            .script("../bin/forge-pull-request", PULL_REQUEST)
            .script("../bin/forge-review", REVIEW)
            .script("../bin/forge-comment", COMMENT)
            .origin()
    }

    /// `name` is such as `issue-4` or `review-7`.
    pub fn put_on_forge(&self, name: &str, json: Value) {
        self.write(format!("../forge/{name}"), json.to_string());
    }

    /// The comments that flow has posted, each with `thread` and `body`.
    pub fn posted_comments(&self) -> Vec<Value> {
        let files = (1..).map(|number| format!("../forge/posted-{number}"));
        let read = |file| serde_json::from_str(&self.read(file)).unwrap();
        files
            .take_while(|file| self.exists(file))
            .map(read)
            .collect()
    }

    /// Those of the repo in the folder of that name, from number 71 on.
    pub fn pull_requests(&self, repo: &str) -> Vec<PullRequest> {
        let folders = (71..).map(|number| format!("../forge/{repo}/{number}"));
        let read = |folder: String| PullRequest {
            branch: self.read(format!("{folder}/branch")),
            base: self.read(format!("{folder}/base")),
            title: self.read(format!("{folder}/title")),
            body: self.read(format!("{folder}/body")),
        };
        folders
            .take_while(|folder| self.exists(folder))
            .map(read)
            .collect()
    }
}
