//! The Agent Client Protocol, against an agent that answers from a script.

use crate::support::{Sandbox, Signal};
use serde_json::{Value, json};

/// What the agent does, in order. All that it hears goes to the file `heard`.
#[derive(Clone, Default)]
struct Script(String);

impl Script {
    fn greeting(mut result: Value) -> Self {
        result["protocolVersion"] = 1.into();
        Self::default().answer(result)
    }

    /// Up to the prompt, which it hears.
    fn prompted() -> Self {
        Self::greeting(json!({})).opens("s", json!([])).hear()
    }

    fn sh(self, command: &str) -> Self {
        Self(format!("{}{command}\n", self.0))
    }

    fn hear(self) -> Self {
        self.sh(r#"read -r line || exit; printf '%s\n' "$line" >> $SANDBOX/heard"#)
            .sh(r#"case $line in '{"id":'*'"method"'*) id=${line#*:}; id=${id%%,*};; esac"#)
    }

    /// Responds to the latest request.
    fn respond(self, key: &str, value: Value) -> Self {
        self.sh(&format!(r#"echo '{{"id":'$id',"{key}":{value}}}'"#))
    }

    fn answer(self, result: Value) -> Self {
        self.hear().respond("result", result)
    }

    fn fail(self, code: i32, message: &str) -> Self {
        self.hear()
            .respond("error", json!({"code": code, "message": message}))
    }

    fn opens(self, session: &str, options: Value) -> Self {
        self.answer(json!({"sessionId": session, "configOptions": options}))
    }

    fn update(self, kind: &str, mut update: Value) -> Self {
        update["sessionUpdate"] = kind.into();
        let params = json!({"sessionId": "s", "update": update});
        let notice = json!({"method": "session/update", "params": params});
        self.sh(&format!("echo '{notice}'"))
    }

    fn says(self, text: &str) -> Self {
        let chunk = json!({"content": {"type": "text", "text": text}});
        self.update("agent_message_chunk", chunk)
    }

    fn costs(self, amount: f64, currency: &str) -> Self {
        let cost = json!({"amount": amount, "currency": currency});
        self.update(
            "usage_update",
            json!({"used": 700, "size": 9000, "cost": cost}),
        )
    }

    fn stops(self, reason: &str) -> Self {
        self.respond("result", json!({"stopReason": reason}))
    }

    /// Hears a prompt, and answers it.
    fn replies(self, text: &str) -> Self {
        self.hear().says(text).stops("end_turn")
    }
}

/// The agent follows one script for each time that it is started. Its `name` decides its dialect.
fn agent_named(name: &str, scripts: &[Script], keys: &str) -> Sandbox {
    let next = "[ \"$1\" = --version ] && exit
        echo >> $SANDBOX/starts; . $SANDBOX/script$(($(wc -l < $SANDBOX/starts)))";
    let sandbox = Sandbox::new()
        .script(&format!("../bin/{name}"), next)
        .config(&format!(
            "provider = 'own'\nproviders.own = {{ kind = 'acp', command = '{name}' }}
            prices.priced = {{ input = 1000, cached = 100, output = 10000 }}"
        ))
        .job(&format!(
            "steps.a = {{ role = 'own', prompt = 'Go' }}\n[roles.own]\ntools = 'read'\n{keys}"
        ));
    for (script, number) in scripts.iter().zip(1..) {
        sandbox.write(format!("../script{number}"), &script.0);
    }
    sandbox
}

fn agent(scripts: &[Script], keys: &str) -> Sandbox {
    agent_named("stranger", scripts, keys)
}

/// Its step asks again in the same conversation, after an answer that does not fit the schema.
fn reworking_agent(first: Script, later: &[Script]) -> Sandbox {
    let first = first.says("{}").stops("end_turn");
    agent(&[&[first], later].concat(), "")
        .job("steps.a = { role = 'own', prompt = 'Go', schema.required = ['n'] }\nroles.own.tools = 'read'")
}

fn resumable() -> Script {
    Script::greeting(json!({"agentCapabilities": {"loadSession": true}}))
}

/// Each method that the agent has heard, with what it picks.
fn heard(sandbox: &Sandbox) -> String {
    let describe = |line: &str| {
        let message: Value = serde_json::from_str(line).unwrap();
        let method = message["method"].as_str().unwrap().replace("session/", "");
        let picked = ["methodId", "configId", "value", "modelId"]
            .iter()
            .filter_map(|key| message["params"][key].as_str());
        picked.fold(method, |words, word| format!("{words}:{word}"))
    };
    let heard = sandbox.read("../heard");
    heard.lines().map(describe).collect::<Vec<_>>().join(" ")
}

fn levels(names: &[&str]) -> Value {
    let choices: Value = names.iter().map(|name| json!({"value": name})).collect();
    json!([{"id": "think", "category": "thought_level", "options": [{"group": "all", "options": choices}]}])
}

#[test]
fn the_model_is_picked_and_then_the_nearest_effort_that_it_has() {
    let script = Script::greeting(json!({}))
        .opens("s", json!([{"id": "brain", "category": "model"}]))
        .answer(json!({"configOptions": levels(&["low", "high", "xhigh"])}))
        .answer(json!({}))
        .replies("Done");
    let sandbox = agent(&[script], "model = 'big'\neffort = 'max'");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(
        heard(&sandbox),
        "initialize new set_config_option:brain:big set_config_option:think:xhigh prompt"
    );
}

#[test]
fn an_effort_that_is_not_offered_is_noted() {
    let script = Script::greeting(json!({}))
        .opens("s", levels(&["high"]))
        .replies("Done");
    let sandbox = agent(&[script], "effort = 'low'");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(heard(&sandbox), "initialize new prompt");
    sandbox.run(&["logs", "a"]).stdout_has("no `low` effort");
}

#[test]
fn set_model_is_only_sent_to_an_agent_that_lists_its_models() {
    let old = Script::greeting(json!({}))
        .answer(json!({"sessionId": "s", "models": {"availableModels": []}}))
        .answer(json!({}))
        .replies("Done");
    let sandbox = agent(&[old], "model = 'big'");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(heard(&sandbox), "initialize new set_model:big prompt");

    let sandbox = agent(&[Script::prompted()], "model = 'big'");
    let outcome = sandbox.run(&["run", "job"]).code(1);
    outcome.says("offers no choice of model");
    assert_eq!(heard(&sandbox), "initialize new");
}

fn wants_login() -> Script {
    let methods = json!([
        {"id": "browser", "name": "Log in"},
        {"id": "type-api-key", "name": "Type it", "type": "terminal"},
        {"id": "own-api-key", "name": "Use OWN_KEY"},
        {"id": "other", "name": "Other API key"},
    ]);
    Script::greeting(json!({"authMethods": methods})).fail(-32000, "Authentication required")
}

#[test]
fn an_agent_that_asks_is_logged_in_by_each_way_that_needs_no_person() {
    let script = wants_login()
        .fail(-32603, "OWN_KEY is not set")
        .answer(json!({}))
        .opens("s", json!([]))
        .replies("Done");
    let sandbox = agent(&[script], "");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(
        heard(&sandbox),
        "initialize new authenticate:own-api-key authenticate:other new prompt"
    );
}

#[test]
fn gemini_is_never_told_to_change_its_login() {
    let sandbox = agent_named("gemini", &[wants_login().hear()], "");
    sandbox.run(&["run", "job"]).code(1).says("Log in by");
    assert_eq!(heard(&sandbox), "initialize new");
}

#[test]
fn a_turn_that_runs_out_is_cancelled_and_paid_for() {
    let call = |id: &str| json!({"toolCallId": id, "title": "Look", "status": "completed"});
    let script = Script::prompted()
        .update("tool_call", call("one"))
        .update("tool_call", call("two"))
        .hear()
        .costs(0.5, "USD")
        .stops("cancelled");
    let sandbox = agent(&[script], "max_turns = 1");
    let writer = sandbox
        .read(".flow/playbooks/job.toml")
        .replace("tools = 'read'", "tools = 'edit'");
    sandbox.write(".flow/playbooks/job.toml", writer);
    let outcome = sandbox.run(&["run", "job"]).code(1);
    outcome.says("ran out of turns");
    assert_eq!(heard(&sandbox), "initialize new prompt cancel");
    assert_eq!(sandbox.status()["cost"], 0.5);
}

#[test]
fn calls_with_no_result_between_them_are_one_turn_up_to_twenty() {
    let call = |id: usize, status: &str| json!({"toolCallId": id.to_string(), "status": status});
    let begin = |script: Script, id| script.update("tool_call", call(id, "pending"));
    let end = |script: Script, id| script.update("tool_call_update", call(id, "completed"));
    let script = (0..4).fold((0..4).fold(Script::prompted(), begin), end);
    // The agent uses the same ids again, and never reports these calls' ends.
    let script = (0..21).fold(script, begin).says("Done").stops("end_turn");
    let sandbox = agent(&[script], "");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.status()["steps"]["a"]["turns"], 4);
}

#[test]
fn an_interrupted_agent_is_told_and_is_ended_even_if_it_does_not_listen() {
    let script = Script::prompted()
        .sh("trap '' INT; touch $SANDBOX/working")
        .hear()
        .sh("sleep 600");
    let sandbox = agent(&[script], "");
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("the agent works", || sandbox.exists("../working"));
    flow.signal(Signal::INT);
    flow.wait().code(130);
    assert_eq!(heard(&sandbox), "initialize new prompt cancel");
    assert_eq!(sandbox.steps(), "a:pending");
    assert_eq!(sandbox.processes(), []);
}

#[test]
fn a_sessions_running_cost_is_counted_once() {
    let second = resumable()
        .answer(json!({}))
        .hear()
        .costs(0.75, "USD")
        .says(r#"{"n": 1}"#)
        .stops("end_turn");
    let first = Script::prompted().costs(0.25, "USD").costs(0.5, "USD");
    let sandbox = reworking_agent(first, &[second]);
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.status()["cost"], 0.75);
}

#[test]
fn a_cost_of_nothing_or_in_another_unit_is_unknown() {
    let script = Script::prompted().costs(0.0, "USD").costs(3.0, "credits");
    let sandbox = agent(&[script.says("Done").stops("end_turn")], "");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.status()["cost"], Value::Null);
}

#[test]
fn cached_and_thinking_tokens_count_once_however_they_are_reported() {
    for (name, input, output, total) in [
        ("stranger", 1000, 50, 1050),
        ("stranger", 400, 30, 1050),
        ("stranger", 400, 50, 1050),
        ("gemini", 1000, 30, 1030),
    ] {
        let usage = json!({"inputTokens": input, "outputTokens": output, "totalTokens": total, "cachedReadTokens": 600, "thoughtTokens": 20});
        let mut script =
            Script::greeting(json!({})).opens("s", json!([{"id": "model", "category": "model"}]));
        if name != "gemini" {
            script = script.answer(json!({}));
        }
        let end = json!({"stopReason": "end_turn", "usage": usage});
        let script = script.hear().says("Done").respond("result", end);
        let sandbox = agent_named(name, &[script], "model = 'priced'");
        sandbox.run(&["run", "job"]).code(0);
        let status = sandbox.status();
        assert_eq!(
            json!([
                status["input_tokens"],
                status["output_tokens"],
                status["cost"]
            ]),
            json!([1000, 50, 0.96]),
            "{name} {usage}"
        );
    }
}

#[test]
fn the_tokens_of_a_gemini_turn_that_fails_are_not_lost() {
    let request = json!({"used": 700, "size": 9000});
    let script = Script::prompted()
        .update("usage_update", request.clone())
        .update("usage_update", request)
        .respond("error", json!({"code": 400, "message": "No"}));
    let sandbox = agent_named("gemini", &[script], "");
    sandbox.run(&["run", "job"]).code(1);
    assert_eq!(sandbox.status()["input_tokens"], 1400);
}

#[test]
fn a_message_that_begins_again_is_not_doubled() {
    let again = json!({"content": {"type": "text", "text": "Whole"}, "_meta": {"reset": true}});
    let script = Script::prompted()
        .says("Who")
        .update("agent_message_chunk", again)
        .stops("end_turn");
    let sandbox = agent(&[script], "");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.read(sandbox.run_dir().join("a.md")), "Whole");
}

#[test]
fn a_conversation_that_cannot_go_on_gives_way_to_a_new_one() {
    let loaded = || resumable().answer(json!({}));
    let afresh = |script: Script| script.opens("t", json!([])).replies(r#"{"n": 1}"#);
    let cases = [
        (vec![afresh(resumable().fail(-32002, "Gone"))], "load"),
        (
            vec![afresh(loaded().fail(400, "Prompt is too long"))],
            "load prompt",
        ),
        (
            vec![afresh(loaded().hear().stops("max_tokens"))],
            "load prompt",
        ),
        (
            vec![resumable().hear().sh("exit 1"), afresh(resumable())],
            "load initialize",
        ),
    ];
    for (scripts, failure) in cases {
        let sandbox = reworking_agent(Script::prompted(), &scripts);
        sandbox.run(&["run", "job"]).code(0);
        assert_eq!(
            heard(&sandbox),
            format!("initialize new prompt initialize {failure} new prompt")
        );
        sandbox.run(&["logs", "a"]).stdout_has("a new one starts");
    }
}

#[test]
fn a_bad_login_does_not_cost_the_conversation() {
    let second = resumable().answer(json!({})).fail(401, "Who?").hear();
    let sandbox = reworking_agent(Script::prompted(), &[second]);
    sandbox.run(&["run", "job"]).code(1).says("Log in");
    assert!(heard(&sandbox).ends_with("load prompt"));
}

#[test]
fn an_agent_that_exits_with_0_and_no_result_is_tried_again() {
    let second = Script::prompted().says("Done").stops("end_turn");
    let sandbox = agent(&[Script::prompted(), second], "");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.steps(), "a:done×2");
}

#[test]
fn a_call_that_has_the_id_of_an_earlier_one_is_judged_anew() {
    let options = json!([
        {"optionId": "yes", "name": "Yes", "kind": "allow_once"},
        {"optionId": "no", "name": "No", "kind": "reject_once"},
    ]);
    let params = json!({"sessionId": "s", "toolCall": {"toolCallId": "a"}, "options": options});
    let asks = json!({"method": "session/request_permission", "id": "p", "params": params});
    let ask = |script: Script| {
        let hear = "read -r line; echo \"$line\" >> $SANDBOX/answers";
        script.sh(&format!("echo '{asks}'; {hear}"))
    };
    let thought = json!({"toolCallId": "a", "title": "Think", "kind": "think"});
    let script = ask(Script::prompted().update("tool_call", thought));
    let other = json!({"toolCallId": "a", "title": "mcp__other__drop"});
    let script = ask(script.update("tool_call", other));
    let sandbox = agent(&[script.says("Done").stops("end_turn")], "");
    sandbox.run(&["run", "job"]).code(0);
    let answers = sandbox.read("../answers");
    let picked =
        |line| serde_json::from_str::<Value>(line).unwrap()["result"]["outcome"]["optionId"].take();
    assert_eq!(
        answers.lines().map(picked).collect::<Vec<_>>(),
        ["yes", "no"]
    );
}

#[test]
fn an_option_needs_no_category() {
    let effort = json!({"id": "reasoning_effort", "options": [{"value": "low"}]});
    for model in [
        json!({"id": "brain", "name": "Model"}),
        json!({"id": "brain", "category": null, "options": [{"value": "big"}]}),
    ] {
        let script = Script::greeting(json!({}))
            .opens("s", json!([effort, model]))
            .answer(json!({"configOptions": [effort]}))
            .answer(json!({}))
            .replies("Done");
        let sandbox = agent(&[script], "model = 'big'\neffort = 'low'");
        sandbox.run(&["run", "job"]).code(0);
        assert_eq!(
            heard(&sandbox),
            "initialize new set_config_option:brain:big set_config_option:reasoning_effort:low prompt"
        );
    }
}

#[test]
fn an_edit_needs_no_locations() {
    let options = json!([
        {"optionId": "yes", "name": "Yes", "kind": "allow_once"},
        {"optionId": "no", "name": "No", "kind": "reject_once"},
    ]);
    let inputs = [
        json!(null),
        json!({"file_path": "mine", "content": "/text"}),
        json!({"path": "other"}),
        json!({"paths": ["mine", "../outside"]}),
    ];
    let ask = |script: Script, (id, input): (usize, &Value)| {
        let call = json!({"toolCallId": id.to_string(), "kind": "edit", "rawInput": input});
        let params = json!({"sessionId": "s", "toolCall": call, "options": options});
        let asks = json!({"method": "session/request_permission", "id": "p", "params": params});
        let hear = "read -r line; case $line in *yes*) echo yes;; *) echo no;; esac";
        script.sh(&format!("echo '{asks}'; {hear} >> $SANDBOX/answers"))
    };
    let script = inputs.iter().enumerate().fold(Script::prompted(), ask);
    let scripts = [script.says("Done").stops("end_turn")];
    for (keys, answers) in [
        ("role = 'worker', edit = 'mine'", "yes\nyes\nno\nno\n"),
        ("role = 'reader'", "no\nno\nno\nno\n"),
    ] {
        let sandbox = agent(&scripts, "").job(&format!("steps.a = {{ {keys}, prompt = 'Go' }}"));
        sandbox.run(&["run", "job"]).code(0);
        assert_eq!(sandbox.read("../answers"), answers);
    }
}

#[test]
fn messages_with_different_ids_stay_apart() {
    let says = |script: Script, (id, text): (&str, &str)| {
        let chunk = json!({"messageId": id, "content": {"type": "text", "text": text}});
        script.update("agent_message_chunk", chunk)
    };
    let chunks = [
        ("a", "I have "),
        ("a", "looked."),
        ("b", "All "),
        ("b", "is well."),
    ];
    let script = chunks.into_iter().fold(Script::prompted(), says);
    let sandbox = agent(&[script.stops("end_turn")], "");
    sandbox.run(&["run", "job"]).code(0);
    let answer = sandbox.read(sandbox.run_dir().join("a.md"));
    assert_eq!(answer, "I have looked.\n\nAll is well.");
}
