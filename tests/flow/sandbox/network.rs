use super::{WRITER, answer, run, with_agent};
use crate::support::for_each_user;
use indoc::{formatdoc, indoc};
use std::os::unix::net::UnixListener;
use tiny_http::{Response, Server};

/// Answers each request with its path. Gives its address.
fn server(host: &str) -> String {
    let server = Server::http((host, 0)).unwrap();
    let address = server.server_addr().to_string();
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let path = format!("{}\n", request.url());
            _ = request.respond(Response::from_string(path));
        }
    });
    address
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_hosts_it_reaches_only_those_and_a_refused_one_is_named() {
    let [allowed, refused, local, other_local] =
        ["127.0.0.2", "127.0.0.3", "127.0.0.1", "127.0.0.1"].map(server);
    let agent = formatdoc! {r#"
        curl -sf http://{allowed}/plain?a=b
        curl -sf --proxytunnel http://{allowed}/tunnel
        curl -sf http://{local}/named-port
        can "reach another host" "curl -f http://{refused}/ || curl -f --proxytunnel http://{refused}/"
        can "go round the proxy" "curl --noproxy '*' http://{allowed}/"
        can "reach the machine's loopback" "curl -f http://{other_local}/ || curl -f --noproxy '' http://{other_local}/"
        can "listen" "perl -MIO::Socket::INET -e 'IO::Socket::INET->new(Listen => 1, LocalAddr => q({other_local})) or die'"
    "#};
    for_each_user(|sandbox| {
        let config = format!("sandbox.hosts = ['127.0.0.2', '{local}']");
        let sandbox = with_agent(sandbox, &agent, &config).job(WRITER).git();
        run(&sandbox)
            .code(0)
            .stdout_has("the sandbox kept work from 127.0.0.3");
        assert_eq!(
            answer(&sandbox, "work"),
            "/plain?a=b\n/tunnel\n/named-port\ncannot reach another host\ncannot go round the proxy\n\
             cannot reach the machine's loopback\ncan listen\n"
        );
        sandbox
            .run(&["logs"])
            .stdout_has("kept work from 127.0.0.3");

        let sandbox = with_agent(sandbox, &format!("curl -sf http://{refused}/open"), "");
        run(&sandbox).code(0);
        assert_eq!(answer(&sandbox, "work"), "/open\n");
    });
}

#[test]
#[ignore = "needs bubblewrap"]
fn it_cannot_answer_a_gate_reach_a_socket_or_signal_a_process_outside() {
    let agent = indoc! {r#"
        for socket in tmp/tmux home/agent project/.flow/runs/$FLOW_RUN/control; do
          can "reach ${socket##*/}" "test -S $OUTSIDE/$socket"
        done
        can "answer" "/run/flow/flow -C $OUTSIDE/project answer gate=approve"
        can "signal" "kill -0 $BYSTANDER"
        echo '{"order":"answer","step":"gate","choice":"approve"}' | talk /run/flow/sockets/team
        echo '{"order":"team","step":"gate","call":{"tool":"read_messages"}}' | talk /run/flow/sockets/team
        echo '{"order":"team","step":"work","call":{"tool":"read_messages"}}' | talk /run/flow/sockets/team | cut -c1-5
    "#};
    for_each_user(|sandbox| {
        let _sockets = ["../tmp/tmux", "../home/agent"]
            .map(|path| UnixListener::bind(sandbox.path(path)).unwrap());
        let bystander = sandbox.start(sandbox.command("await").arg("never"), b"");
        let sandbox = with_agent(sandbox, agent, "sandbox.env = ['BYSTANDER']")
            .env("BYSTANDER", &bystander.pid().to_string())
            .job("steps.gate.gate = 'Go?'\nsteps.work = { role = 'worker', prompt = 'Go', swarm = true }")
            .git();
        run(&sandbox).code(3);
        let refusal = "{\"Err\":\"this socket only takes the team tools of work\"}\n";
        assert_eq!(
            answer(&sandbox, "work"),
            format!(
                "cannot reach tmux\ncannot reach agent\ncannot reach control\ncannot answer\ncannot signal\n\
                 {refusal}{refusal}{{\"Ok\"\n"
            )
        );
        assert_eq!(sandbox.steps(), "gate:waiting work:done");
    });
}
