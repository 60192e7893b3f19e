//! Each limit of docs/guarantees.md, tried with little memory and processor time.

use crate::support::{Outcome, Sandbox};

/// Runs flow so that it is killed if it takes 768 MiB or a minute. macOS does not hold it to the first.
#[track_caller]
fn capped(sandbox: &Sandbox, args: &[&str]) -> Outcome {
    let script = r#"ulimit -d 786432; ulimit -t 60; exec flow "$@""#;
    sandbox
        .start(
            sandbox.command("sh").args(["-c", script, "sh"]).args(args),
            b"",
        )
        .wait()
}

#[track_caller]
fn check(playbook: &str) -> Outcome {
    capped(&Sandbox::new().job(playbook), &["check", "job"])
}

fn with_template(template: &str) -> Sandbox {
    Sandbox::new()
        .job("steps.a.template = 'a.md'")
        .file(".flow/templates/a.md", template)
}

#[track_caller]
fn render(template: &str) -> Outcome {
    capped(&with_template(template), &["run", "job"])
}

#[track_caller]
fn renders(template: &str, text: &str) {
    let sandbox = with_template(template);
    capped(&sandbox, &["run", "job"]).code(0);
    assert_eq!(sandbox.read(sandbox.run_dir().join("a.md")), text);
}

/// Sets `ns.v` to `first`, and then that many times to `next`.
fn repeated(first: &str, next: &str, times: usize) -> String {
    format!(
        "{{% set ns = namespace(v={first}) %}}{{% for i in range({times}) %}}{{% set ns.v = {next} %}}{{% endfor %}}"
    )
}

const TOO_LARGE: &str = "larger than the limit of 128.0 MiB";
const TOO_MUCH_WORK: &str = "more work than the limit allows";
/// Sets `s` to a text of 1 MB.
const TEXT: &str = "{% set s = 'x' * 1000000 %}";

#[test]
fn a_value_that_doubles_is_refused() {
    render(&(repeated("[1]", "[ns.v, ns.v]", 40) + "{{ ns.v | tojson }}"))
        .code(1)
        .says(TOO_LARGE)
        .says("a.md:1")
        .never_says("``");
    for next in [
        "(ns.v, ns.v)",
        "{'a': ns.v, 'b': ns.v}",
        "dict(a=ns.v, b=ns.v)",
        "ns.v + ns.v",
        "[ns.v] * 2",
        "ns.v | zip(ns.v)",
        "ns.v | chain(ns.v)",
    ] {
        render(&format!(
            "{TEXT}{}{{{{ ns.v }}}}",
            repeated("[s]", next, 40)
        ))
        .code(1)
        .says(TOO_LARGE);
    }
    render(&format!(
        "{TEXT}{}{{{{ s }}}}",
        "{% set s = [s, s] %}".repeat(40)
    ))
    .code(1)
    .says(TOO_LARGE);
    let recursive =
        "{% macro f(v, n) %}{{ f([v, v], n - 1) if n else v }}{% endmacro %}{{ f(s, 12) }}";
    render(&format!("{TEXT}{recursive}"))
        .code(1)
        .says(TOO_LARGE);
}

#[test]
fn nothing_walks_through_a_value_that_is_too_large() {
    let uses = [
        "V",
        "V | tojson",
        "V | string",
        "V | pprint",
        "V | join",
        "V | e",
        "V | upper",
        "V ~ ''",
        "V == V",
        "V in 'a'",
        "{V: 1} | length",
        "{}[V]",
        "'%s' | format(V)",
        "debug(V)",
        "V is startingwith('a')",
        "V is overlapping('a')",
    ];
    for used in uses {
        render(&format!(
            "{TEXT}{{{{ {} }}}}",
            used.replace('V', "([[s] * 1000] * 1000)")
        ))
        .code(1)
        .says(TOO_LARGE);
    }
    let value = "[['x' * 1000000] * 1000] * 1000";
    for keys in [
        format!(r#"run = "echo {{{{ {value} }}}}""#),
        format!(r#"run = "true", for_each = "{value}""#),
    ] {
        capped(
            &Sandbox::new().job(&format!("steps.a = {{ {keys} }}")),
            &["run", "job"],
        )
        .code(1)
        .says(TOO_LARGE);
    }
}

#[test]
fn no_filter_makes_much_from_little() {
    render("{{ [[1]] | tojson(indent=4000000000) }}")
        .code(1)
        .says("wider than the limit of 16");
    for made in [
        "range(9999) | join(s)",
        "s | replace('x', s)",
        "'a\nb' | indent(4000000000)",
        "'%4000000000s' | format('a')",
        "[1] | batch(4000000000, 0)",
        "[1] | slice(4000000000)",
        "s * 4000",
        "range(4000000000)",
        "range(9999) | map('indent', 1000000, true) | list",
        "([s] * 100) | map('list') | list",
    ] {
        render(&format!("{TEXT}{{{{ {made} }}}}"))
            .code(1)
            .says("a.md:");
    }
}

#[test]
fn endless_work_is_refused() {
    let forever = |body: &str| {
        format!(
            "{{% for a in range(9999) %}}{{% for b in range(9999) %}}{body}{{% endfor %}}{{% endfor %}}"
        )
    };
    render(&forever("")).code(1).says(TOO_MUCH_WORK);
    render(&format!("{TEXT}{}", forever("{{ s }}")))
        .code(1)
        .says(TOO_MUCH_WORK);
    let twins = "{% set x, y = [['x' * 1000000] * 50], [['x' * 1000000] * 50] %}";
    render(&format!("{twins}{}", forever("{% if x == y %}{% endif %}")))
        .code(1)
        .says(TOO_MUCH_WORK);
    render(&repeated("'x'", "ns.v ~ ns.v", 40))
        .code(1)
        .says(TOO_MUCH_WORK);
    render("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}")
        .code(1)
        .says("recursion limit");
}

#[test]
fn a_value_cannot_nest_without_end() {
    for next in ["[ns.v]", "{'a': ns.v}"] {
        render(&repeated("[]", next, 99_999))
            .code(1)
            .says("nests deeper than the limit of 150");
    }
    render(&(repeated("[]", "ns", 1) + "{{ ns }}"))
        .code(1)
        .says("a namespace cannot be put in another");
    for next in [
        "ns.v[0:]",
        "ns.v | reverse",
        "ns.v | chain([])",
        "ns.v * 1",
        "ns.v + []",
    ] {
        renders(&(repeated("[1]", next, 30_000) + "{{ ns.v }}"), "[1]");
    }
    renders(
        &(repeated("{'a': 1}", "ns.v | chain({})", 30_000) + "{{ ns.v }}"),
        r#"{"a":1}"#,
    );
}

#[test]
fn weighing_changes_no_result_and_no_place() {
    let template = "{% set a, b = 1 + 2, [4] * 2 %}{% set c = b if a > 2 else none %}\
        {{ (a + 1) * 2 ~ c[a - 3] ~ -a }} {{ a is in [3] and a not in b }} {{ a is eq a }} {{ (c or b) | join if a is even else c | sum }} \
        {{ dict(k=a + a * a).k }} {{ {'é': a}['é'] | string | length }} {{ 1 < a < a + 1 }} {{ (a + a + a | abs) | string }}";
    renders(template, "84-3 true true 8 12 1 true 9");
    render("{% set a = [1] + [2] %}{{ a | join ~ a | join }}\n{{ a | join(a.nope.x) }}")
        .code(1)
        .says("a.md:2")
        .says("nope.x`");
}

#[test]
fn a_template_too_deep_to_parse_gets_a_diagnostic() {
    for link in [
        "1 + ",
        "not ",
        "- ",
        "1 if 1 else ",
        "1 or ",
        "1 ** ",
        "(",
        "[",
    ] {
        render(&format!("{{{{ {}1 }}}}", link.repeat(100_000)))
            .code(2)
            .says("limit of 1000 words and signs");
    }
    for link in [".a", "[0]", "()", " | abs", " is odd"] {
        render(&format!("{{{{ run{} }}}}", link.repeat(100_000)))
            .code(2)
            .says("limit of 1000 words and signs");
    }
    let sum = "1 + ".repeat(100_000) + "1";
    for keys in [
        format!("run = 'true', when = '{sum}'"),
        format!("run = 'echo {{{{ {sum} }}}}'"),
        format!("run = ['echo', '{{{{ {sum} }}}}']"),
    ] {
        check(&format!("steps.a = {{ {keys} }}"))
            .code(2)
            .says("limit of 1000 words and signs");
    }
    let target = format!(
        "{{% for {}a{} in [] %}}{{% endfor %}}",
        "(".repeat(100_000),
        ")".repeat(100_000)
    );
    render(&target)
        .code(2)
        .says("limit of 1000 words and signs");
    render(&format!(
        "{{% if 0 %}}{}{{% endif %}}",
        "{% elif 0 %}".repeat(20_000)
    ))
    .code(2)
    .says("limit of 500");
    render(&"{% if 1 %}".repeat(151))
        .code(2)
        .says("nest fewer brackets and blocks");
    render(&format!("{{{{ {}1{} }}}}", "(".repeat(75), ")".repeat(75)))
        .code(2)
        .says("nest fewer brackets and blocks");
    render(&"{{ run.id }}".repeat(10_001))
        .code(2)
        .says("limit of 20000");
    render(&"{% set a = 1 %}".repeat(1001))
        .code(2)
        .says("sets more names than the limit of 1000");
}

#[test]
fn a_template_at_all_its_limits_renders() {
    let deepest = |expression: String| {
        let branches = format!(
            "{{% if 0 %}}{}{{% else %}}{{{{ {expression} }}}}{{% endif %}}",
            "{% elif 0 %}".repeat(500)
        );
        format!(
            "{{% set n = 1 %}}{}{branches}{}",
            "{% if 1 %}".repeat(140),
            "{% endif %}".repeat(140)
        )
    };
    renders(&deepest("n + ".repeat(499) + "n"), "500");
    renders(&deepest("not ".repeat(999) + "n"), "false");
    renders(&deepest(format!("n{}", " | abs".repeat(499))), "1");
    renders(
        &format!("{{{{ [{}] | length }}}}", "1, ".repeat(50_000)),
        "50000",
    );
}

#[test]
fn a_large_answer_that_misfits_is_told_its_first_misfits() {
    let answer = format!("[{}0]", "0,".repeat(2_000_000));
    for (schema, misfit) in [
        (
            "{ items = { type = 'string' } }",
            r#"at /0: 0 is not of type "string"; at /1"#,
        ),
        (
            "{ anyOf = [{ items = { type = 'string' } }, { type = 'object' }] }",
            "too long to say where",
        ),
    ] {
        let playbook = format!(
            "steps.a = {{ role = 'reader', prompt = 'Go', rework = 0, schema = {schema} }}"
        );
        let sandbox = Sandbox::new()
            .file("../answer", &answer)
            .agent("cat $SANDBOX/answer")
            .job(&playbook);
        capped(&sandbox, &["run", "job"]).code(1).says(misfit);
    }
}

#[test]
fn a_playbook_past_a_limit_is_refused_by_name() {
    let long = "x".repeat(5000);
    check(&format!("# {}", "x".repeat(4 << 20)))
        .code(2)
        .says("over the limit of 4.0 MiB");
    check(
        &(0..50_001)
            .map(|step| format!("steps.s{step}.run = 'true'\n"))
            .collect::<String>(),
    )
    .code(2)
    .says("limit of 50000");
    check(&format!("steps.{}.run = 'true'", &long[..101]))
        .code(2)
        .says("up to 100 ASCII letters");
    for (keys, limit) in [
        (
            format!("for_each = [{{ id = '{}' }}]", &long[..201]),
            "1 to 200 characters",
        ),
        (format!("output = '{}'", &long[..151]), "up to 150 bytes"),
        (format!("edit = '{}'", &long[..4097]), "limit of 4096 bytes"),
        ("timeout = '366d'".into(), "up to a year"),
        (
            format!("schema = {}{}", "[".repeat(100_000), "]".repeat(100_000)),
            "at most 80 deep",
        ),
        (
            format!("schema{} = 1", ".a".repeat(100_000)),
            "at most 80 deep",
        ),
    ] {
        check(&format!("steps.a = {{ run = 'true', {keys} }}"))
            .code(2)
            .says(limit);
    }
    check(&"oops\n".repeat(100_000)).code(2).says("more errors");
}

#[test]
fn files_that_lead_to_each_other_have_a_depth() {
    let chain = |link: &str| {
        let playbook = |depth: usize| link.replace("NEXT", &format!("p{}", depth + 1));
        (0..20).fold(Sandbox::new(), |sandbox, depth| {
            sandbox.playbook(&format!("p{depth}"), &playbook(depth))
        })
    };
    capped(&chain("extends = 'NEXT'"), &["check", "p0"])
        .code(2)
        .says("deeper than the limit of 16");
    capped(&chain("steps.a.playbook = 'NEXT'"), &["check", "p0"])
        .code(2)
        .says("deeper than the limit of 8");
    let wide: String = (0..9)
        .map(|step| format!("steps.s{step}.playbook = 'NEXT'\n"))
        .collect();
    capped(&chain(&wide), &["check", "p0"])
        .code(2)
        .says("limit of 50000");
    let includes = (0..20).fold(with_template("{% include '0' %}"), |sandbox, depth| {
        sandbox.file(
            &format!(".flow/templates/{depth}"),
            format!("{{% include '{}' %}}", depth + 1),
        )
    });
    capped(&includes, &["check", "job"])
        .code(2)
        .says("deeper than the limit of 16");
}

#[test]
fn what_a_run_is_given_has_a_limit() {
    let run = |playbook: &str, agent: &str| {
        capped(&Sandbox::new().agent(agent).job(playbook), &["run", "job"])
    };
    let sandbox = Sandbox::new()
        .job("steps.a.prompt = '{{ task | trim | length }}'")
        .file("../task", "x".repeat(16 << 20));
    capped(&sandbox, &["run", "job", "--task-file", "/dev/zero"])
        .code(2)
        .says("over the limit of 16.0 MiB");
    capped(&sandbox, &["run", "job", "--task-file", "../task"]).code(0);
    run("steps.a = { run = 'true', for_each = 'range(1001)' }", "")
        .code(1)
        .says("`max_tasks`");
    run(r#"steps.a.run = "echo {{ 'x' * 131072 }}""#, "")
        .code(1)
        .says("more than the system passes to a command");
    let asks = "steps.a = { role = 'reader', prompt = 'Go', rework = 0, schema = {} }";
    run(asks, "yes")
        .code(1)
        .says("longer than the limit of 4.0 MiB");
    run(asks, "yes [ | head -n 100000")
        .code(1)
        .says("nests deeper than the limit of 127");
}

#[test]
fn a_message_has_a_limit() {
    let sandbox = Sandbox::new()
        .agent("await go")
        .job("steps.a = { role = 'reader', prompt = 'Go' }");
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_for_stderr("▶ a");
    capped(&sandbox, &["tell", "a", &"x".repeat(65_537)])
        .code(2)
        .says("over the limit of 64.0 KiB");
    sandbox.write("../go", "");
    flow.wait().code(0);
}

#[test]
fn a_schema_whose_references_multiply_is_refused() {
    use serde_json::{Map, Value, json};
    let check_schema = |schema: Value| {
        let sandbox = Sandbox::new()
            .job("steps.a = { role = 'reader', prompt = 'Go', schema = 'a.json' }")
            .file(".flow/templates/a.json", schema.to_string());
        capped(&sandbox, &["check", "job"])
    };
    // Each definition refers `width` times to the next.
    let chain = |length: usize, width: usize, prefix: &str| {
        let mut defs = Map::new();
        for number in 0..=length {
            let next = json!({ "$ref": format!("{prefix}d{}", number + 1) });
            let parts = vec![if number < length { next } else { json!({}) }; width];
            let name = format!("d{number}");
            defs.insert(name.clone(), json!({ "$anchor": name, "allOf": parts }));
        }
        json!({ "$ref": "#/$defs/d0", "$defs": defs })
    };
    check_schema(chain(8, 2, "#/$defs/")).code(0);
    let tree = json!({ "properties": { "left": { "$ref": "#" }, "right": { "$ref": "#" } } });
    check_schema(tree).code(0);
    for prefix in ["#/$defs/", "#"] {
        check_schema(chain(40, 2, prefix))
            .code(2)
            .stderr_has("limit of 100000");
    }
    check_schema(chain(5000, 1, "#"))
        .code(2)
        .stderr_has("limit of 200");
    check_schema(json!({ "anyOf": [{ "$ref": "#" }, { "$ref": "#" }] }))
        .code(2)
        .stderr_has("leads back to itself");
}

#[test]
fn a_deep_answer_that_misfits_a_schema_which_refers_to_itself_twice_is_refused() {
    let part = "{ type = 'object', properties.x.'$ref' = '#' }";
    for (depth, said) in [(2, "at /x/x: 1 is not"), (60, "too deep to say where")] {
        let answer = format!("{}1{}", r#"{"x":"#.repeat(depth), "}".repeat(depth));
        let sandbox = Sandbox::new()
            .agent(&format!("echo '{answer}'"))
            .job(&format!(
                "[steps.a]\nrole = 'reader'\nprompt = 'Go'\nrework = 0\n\
                 schema.allOf = [{part}, {part}]"
            ));
        capped(&sandbox, &["run", "job"]).code(1).says(said);
    }
}
