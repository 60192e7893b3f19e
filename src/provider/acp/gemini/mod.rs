//! Holds Gemini CLI to a request, with the settings and the trust of the user's checkout.

#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod guard;
mod login;
mod policy;
mod rule;
mod run_files;
mod settings;

pub use guard::CommandGuard;

use crate::disk::Temporary;
use crate::model::{CHAT_SKILL, Tool};
use crate::process::Job;
use crate::provider::{AgentRequest, PlannedWork, Program, TEAM_SERVER};
use anyhow::{Result, ensure};
use policy::{Policy, PolicyFile};
use rule::{Decision, Rule, SKILL, TOOLS};
use serde_json::json;
use settings::{SYSTEM_FOLDER, Settings, TRUST_FILE_VARIABLE};
use std::fs;
use std::path::Path;

const HIGHEST_PRIORITY: u16 = 999;

/// Limits the job to the request. The returned folder must be kept while the job runs.
pub fn restrict(job: &mut Job, request: &mut AgentRequest) -> Result<(Temporary, CommandGuard)> {
    let scratch = Temporary::new("policy")?;
    run_files::copy_out(request, &scratch.path().join("run"))?;
    let subfolder = request.start().strip_prefix(&request.dir)?;
    let origin = request.checkout.join(subfolder);
    let settings = Settings::read(job, &origin)?;
    let policy = Policy::take(job, &settings)?;
    let guard = CommandGuard {
        rules: policy.command_rules(),
        has_tool_sandbox: settings.switch("/security/toolSandboxing") == Some(true),
    };
    give_policy(job, request, policy, scratch.path())?;
    if request.dir != request.checkout {
        job.env.extend(login::variables(job, &settings, &origin));
        give_trust(job, request, &settings, scratch.path())?;
    }

    job.args.push("--approval-mode=default".into());
    // An empty list would allow every server, so the list always has the name `-`.
    for server in request.servers().chain(["-"]) {
        job.args
            .push(format!("--allowed-mcp-server-names={server}"));
    }
    for folder in request.readable.iter().chain(request.root_if_above()) {
        job.args
            .push(format!("--include-directories={}", folder.display()));
    }
    job.args
        .extend(request.model.iter().map(|model| format!("--model={model}")));
    Ok((scratch, guard))
}

fn give_policy(
    job: &mut Job,
    request: &AgentRequest,
    policy: Policy,
    scratch: &Path,
) -> Result<()> {
    ensure!(
        !scratch.to_string_lossy().contains(','),
        "Gemini CLI cannot take a path with a comma; set TMPDIR to a folder with none"
    );
    // No turn limit would bound the work of a subagent.
    let lacking = request.lacking(&TOOLS);
    let denied: Vec<&str> = lacking.chain(["invoke_agent", "enter_plan_mode"]).collect();
    let denial = Rule::new(denied, Decision::Deny, HIGHEST_PRIORITY);
    let team_tools = Rule::new("*", Decision::Allow, 0).when("mcpName", TEAM_SERVER);
    let skills = Rule::new(SKILL, Decision::Allow, 0);
    // Only the user's own settings could take a skill off the list, so flow refuses to load it.
    let chat_skill = Rule::new(SKILL, Decision::Deny, HIGHEST_PRIORITY)
        .when("argsPattern", &format!(r#""name":"{CHAT_SKILL}""#));

    // The denial is in both tiers, since a machine with rules of its own ignores the admin's flag.
    let mut admins = vec![denial.clone()];
    admins.extend(request.team_tools.is_some().then_some(team_tools));
    let tiers = [
        ("admin-policy", admins, policy.admins),
        ("policy", vec![denial, chat_skill, skills], policy.users),
    ];
    for (flag, own, theirs) in tiers {
        let copies = theirs.into_iter().map(PolicyFile::unattended);
        for (number, file) in [PolicyFile::of(own)].into_iter().chain(copies).enumerate() {
            let path = scratch.join(format!("{flag}-{number}.toml"));
            fs::write(&path, toml::to_string(&file)?)?;
            job.args.push(format!("--{flag}={}", path.display()));
        }
    }
    Ok(())
}

/// Passes trust on in a file, since the variable that grants trust does so for any folder.
fn give_trust(
    job: &mut Job,
    request: &AgentRequest,
    settings: &Settings,
    scratch: &Path,
) -> Result<()> {
    let level = if settings.is_trusted {
        "TRUST_FOLDER"
    } else {
        "DO_NOT_TRUST"
    };
    let file = scratch.join("trustedFolders.json");
    fs::write(
        &file,
        json!({ request.start().to_string_lossy(): level }).to_string(),
    )?;
    job.env
        .push((TRUST_FILE_VARIABLE.into(), file.display().to_string()));
    Ok(())
}

pub fn caveats(program: &Program, work: PlannedWork) -> Vec<String> {
    let mut caveats = Vec::new();
    if work.terms.dir.is_some() {
        caveats.push("does not read the root's .gemini/settings.json in a step with `dir`".into());
    }
    if work.agent.effort.is_some() {
        caveats.push("ignores `effort`, and thinks as its own `modelConfigs` say".into());
    }
    let system_rules = Path::new(SYSTEM_FOLDER).join("policies");
    if !policy::files_at(&system_rules).is_empty() {
        let folder = system_rules.display();
        caveats.push(format!(
            "puts the rules in {folder} above the role's limits"
        ));
    }
    // Settings that cannot be read fail the step, with their cause.
    caveats.extend(caveats_of_settings(program, work).unwrap_or_default());
    caveats
}

fn caveats_of_settings(program: &Program, work: PlannedWork) -> Result<Vec<String>> {
    let subfolder = work.terms.dir.as_deref().unwrap_or_default();
    let mut job = Job {
        program: program.name.clone(),
        args: program.args.clone(),
        dir: work.checkout.join(subfolder),
        env: program.env.clone(),
    };
    let settings = Settings::read(&job, &job.dir)?;
    let command_rules = Policy::take(&mut job, &settings)?.command_rules();
    let general_rule = command_rules.iter().find(|rule| !rule.looks_at_arguments());

    let mut caveats = Vec::new();
    if !settings.is_trusted {
        caveats.push(
            "does not trust this folder, so it has no team tools, MCP servers, GEMINI.md or \
             project settings. Start `gemini` here once to trust it"
                .into(),
        );
    }
    if work.agent.tools.contains(&Tool::Shell)
        && general_rule.is_some_and(|rule| rule.decision == Decision::AskUser)
    {
        caveats.push(
            "is set to ask you before a command, so it runs only those that a rule allows".into(),
        );
    }
    Ok(caveats)
}
