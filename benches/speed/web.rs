//! The web view, in a real browser.

use crate::bench::{Bench, Running, flow, median, row, seconds};
use crate::browser::Browser;
use crate::processes::Processes;
use crate::waiting::{SETTLING, cpu_row};
use serde_json::Value;
use std::time::Duration;

const ROUNDS: usize = 11;

/// The server, and the address of the only run.
fn serve(bench: &Bench) -> (Running, String) {
    let (server, rest) = bench.start_until(&[flow(), "ui"], "http://");
    let runs = bench.path(".flow/runs").read_dir().unwrap().flatten();
    let run = runs.filter(|run| run.path().is_dir()).last().unwrap();
    (
        server,
        format!("http://{rest}#run={}", run.file_name().display()),
    )
}

fn opening_row(work: &str, browser: &Browser, address: &str, condition: &str) {
    let open = |_| {
        browser.open(address);
        browser.drawn(condition)[0]
    };
    let time = median((0..ROUNDS).map(open).collect());
    row([work, &seconds(time), "", "", "within 1 s"], time < 1.0);
}

pub fn live_run() {
    let bench = Bench::new();
    let mut playbook = String::from("steps.g0.gate = 'Go?'\n");
    for number in 1..=ROUNDS {
        let needs = number - 1;
        playbook += &format!("steps.g{number} = {{ gate = 'Go?', needs = 'g{needs}' }}\n");
    }
    for number in ROUNDS + 1..1000 {
        playbook += &format!("steps.s{number}.run = 'true'\n");
    }
    bench.write("job.toml", &playbook);
    let _run = bench.run_until("asked", &[]);
    while bench.journal().matches("\"event\":\"ended\"").count() < 999 - ROUNDS {
        std::thread::sleep(Duration::from_millis(50));
    }
    let (server, address) = serve(&bench);
    let browser = Browser::start(&bench);
    let is_whole = "document.querySelectorAll('a.row').length == 1000";
    opening_row(
        "The web view opens a live run of 1,000 steps",
        &browser,
        &address,
        is_whole,
    );

    let delay = |number: usize| {
        std::thread::sleep(SETTLING);
        let shows = format!("document.querySelector('.banner').textContent.includes('g{number} ')");
        let [_, shown] = std::thread::scope(|threads| {
            let drawn = threads.spawn(|| browser.drawn(&shows));
            bench.time(&[flow(), "answer", &format!("g{}=approve", number - 1)]);
            drawn.join().unwrap()
        });
        let last: Value = serde_json::from_str(bench.journal().lines().last().unwrap()).unwrap();
        let at: jiff::Timestamp = last["at"].as_str().unwrap().parse().unwrap();
        shown - at.as_duration().as_secs_f64()
    };
    let time = median((1..=ROUNDS).map(delay).collect());
    let work = "An event of that run, from the journal to the screen";
    row([work, &seconds(time), "", "", "within 0.2 s"], time < 0.2);

    std::thread::sleep(SETTLING * 4);
    cpu_row("of `flow ui`, with that page open", &server.processes());
}

/// The browser and the server together, while steps work for long, and while two end each second.
pub fn busy_list() {
    for (what, seconds) in [("its steps work", 60), ("two steps end each second", 2)] {
        let bench = Bench::new();
        let step = format!("run = '[ {{{{ item }}}} -lt 800 ] || sleep {seconds}'");
        bench.write(
            "job.toml",
            &format!(
                "limits = {{ max_tasks = 1000, parallel = 4 }}\n\
                 steps.each = {{ for_each = 'range(1000) | list', {step} }}"
            ),
        );
        let _run = bench.run_until("started", &[]);
        while bench.journal().matches("\"event\":\"ended\"").count() < 800 {
            std::thread::sleep(Duration::from_millis(50));
        }
        let (server, address) = serve(&bench);
        let browser = Browser::start(&bench);
        browser.open(&format!("{address}&step=each[799]"));
        browser.drawn("document.querySelectorAll('a.row').length == 1001");
        // A page that has just opened may work faster for a while.
        std::thread::sleep(Duration::from_secs(25));

        let watched = [Processes::tree(browser.driver.id()), server.processes()];
        let used = || watched.iter().map(Processes::cpu_nanoseconds).sum::<u64>();
        let (before, period) = (used(), Duration::from_secs(15));
        std::thread::sleep(period);
        let share = used().saturating_sub(before) as f64 / period.as_nanos() as f64;
        let work = format!("CPU use of an unfolded live list of 1,000 rows, while {what}");
        let figure = format!("{:.1}% of a core", share * 100.0);
        row([&work, &figure, "", "", "under 10%"], share < 0.1);
    }
}

pub fn diff() {
    let bench = Bench::new();
    let work = "write() { seq -f \"let value_%g = compute(value, $1);\" $2 > $1.rs; }; \
        write 0 2500; for n in $(seq 25); do write $n 100; done";
    let step = format!("steps.a = {{ role = 'r', prompt = 'Go', env.WORK = '{work}' }}");
    bench.write(
        "job.toml",
        &format!("roles.r.tools = ['read', 'edit']\n{step}"),
    );
    bench.commit();
    bench.time(&[flow(), "run", "job.toml"]);
    let (_server, address) = serve(&bench);
    opening_row(
        "The web view opens a diff of 5,000 lines in 26 files",
        &Browser::start(&bench),
        &format!("{address}&tab=Changes"),
        "document.querySelectorAll('.line.added').length == 5000",
    );
}
