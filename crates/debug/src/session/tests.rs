use muster_wire::Ending;

use super::*;

const MAIN_FRAME: &str = r#"frame={func="main",file="a.c",fullname="/p/a.c",line="9"}"#;
const RECEIVE: &str = r#"frame={func="PMPI_Recv",from="/l/libmpi.so.12"},"#;
const WORK: &str = r#"frame={func="work",file="a.c",fullname="/p/a.c",line="2"},"#;
const RUNNING: &str = "^running\n*running,thread-id=\"all\"\n";
const HALTED: &str =
    "*stopped,reason=\"signal-received\",signal-name=\"SIGSTOP\",thread-id=\"1\"\n";
const HIT: &str =
    "~\"Breakpoint 1\\n\"\n*stopped,reason=\"breakpoint-hit\",bkptno=\"1\",thread-id=\"1\"\n";

/// A session of two ranks, whose gdbs are played by the test.
struct Bench {
    session: Session,
    now: Duration,
    orders: Vec<GdbOrder>,
    screen: String,
}

impl Bench {
    fn new() -> Bench {
        let session = Session::new(2, &[0, 1], "gdb".into(), false);
        let mut bench =
            Bench { session, now: Duration::ZERO, orders: Vec::new(), screen: String::new() };
        for rank in 0..2 {
            bench.says(rank, &format!("=muster-found,pid=\"{}\",held=\"false\"\n", 70 + rank));
            bench.answers(rank, "", "");
            bench.answers(rank, "", "");
        }
        assert_eq!(bench.take_screen(), "ranks 0-1: stopped in main at a.c:9\n(ranks 0-1) ");
        bench
    }

    fn pass(&mut self, milliseconds: u64) {
        self.now += Duration::from_millis(milliseconds);
        while self.session.turn(self.now).is_some_and(|time| time <= self.now) {}
        while let Some(effect) = self.session.poll() {
            match effect {
                Effect::Order(order) => self.orders.push(order),
                Effect::Show(_, text) | Effect::Prompt(_, text) => self.screen += &text,
                Effect::Completions(..) => {}
            }
        }
    }

    fn enter(&mut self, line: &str) {
        self.orders.clear();
        self.session.handle_line(MAIN, line, true, self.now);
        self.pass(0);
    }

    fn says(&mut self, rank: u32, lines: &str) {
        self.session.handle_news(GdbNews::Said(rank, lines.into()), self.now);
        self.pass(0);
    }

    /// Ends a command with `lines`, in the frames `inside` of main.
    fn answers(&mut self, rank: u32, lines: &str, inside: &str) {
        self.says(rank, &format!("{lines}1^done,stack=[{inside}{MAIN_FRAME}]\n"));
    }

    /// Lets time pass until rank 1 is halted, and has it stop there.
    fn halt_second_in(&mut self, inside: &str) {
        self.orders.clear();
        while !self.orders.contains(&GdbOrder::Halt(vec![(1, 71)])) {
            assert!(self.now < Duration::from_secs(60), "it was never halted");
            self.pass(100);
        }
        self.answers(1, HALTED, inside);
        self.answers(1, "", inside);
    }

    fn last_said(&self) -> &str {
        let Some(GdbOrder::Say(_, text)) = self.orders.last() else { panic!("{:?}", self.orders) };
        text.lines().next().unwrap()
    }

    fn take_screen(&mut self) -> String {
        std::mem::take(&mut self.screen)
    }
}

/// Rank 0 has reached a breakpoint, and rank 1 runs on.
fn with_a_straggler(command: &str) -> Bench {
    let mut bench = Bench::new();
    bench.enter(command);
    bench.says(1, RUNNING);
    bench.answers(0, &format!("{RUNNING}{HIT}"), "");
    bench
}

#[test]
fn a_rank_that_is_twice_found_in_one_call_gives_the_prompt_back() {
    let mut bench = with_a_straggler("continue");
    bench.halt_second_in(RECEIVE);
    assert!(bench.last_said().contains("continue") && bench.screen.is_empty());
    bench.says(1, RUNNING);
    bench.halt_second_in(RECEIVE);
    let waits = "rank 1: waiting in MPI_Recv, called from main at a.c:9";
    assert_eq!(bench.take_screen(), format!("rank 0: Breakpoint 1\n{waits}\n(ranks 0-1) "));

    // A step from there first leaves the library.
    bench.enter("rank 1 next");
    assert_eq!(bench.last_said(), "-exec-finish --thread 1 --frame 0");
    bench.answers(1, &format!("{RUNNING}*stopped,reason=\"function-finished\"\n"), "");
    assert!(bench.last_said().contains("next"));
}

#[test]
fn a_rank_that_computes_runs_on_until_patience_ends() {
    let mut bench = with_a_straggler("next");
    loop {
        bench.halt_second_in(WORK);
        if bench.screen.ends_with(") ") {
            break;
        }
        assert_eq!(bench.last_said(), "-exec-finish --thread 1 --frame 0");
        bench.says(1, RUNNING);
    }
    assert!(
        bench.now >= USUAL_PATIENCE && bench.screen.contains("rank 1: stopped in work at a.c:2")
    );
}

#[test]
fn no_rank_is_disturbed_while_all_run() {
    let mut bench = Bench::new();
    bench.enter("continue");
    (0..2).for_each(|rank| bench.says(rank, RUNNING));
    bench.pass(3_600_000);
    assert_eq!((bench.orders.len(), &*bench.screen), (1, ""));
}

#[test]
fn a_halt_that_came_too_late_does_not_stop_the_next_command() {
    let mut bench = Bench::new();
    bench.enter("rank 0 continue");
    bench.answers(0, &format!("{RUNNING}{HALTED}"), "");
    assert!(
        bench.orders.len() == 2
            && bench.last_said().contains("continue")
            && bench.screen.is_empty()
    );
}

#[test]
fn a_second_ctrl_c_gives_up_on_a_host_that_does_not_answer() {
    let mut bench = with_a_straggler("continue");
    for _ in 0..2 {
        bench.session.handle_interrupt(MAIN, false, bench.now);
        bench.pass(1500);
    }
    assert!(bench.screen.ends_with("rank 1: no answer yet\n(ranks 0-1) "), "{}", bench.screen);
}

#[test]
fn a_command_has_erred_only_if_no_rank_took_it() {
    let mut bench = Bench::new();
    for (second, has_erred) in [("^done\n", false), ("^error,msg=\"No x.\"\n", true)] {
        bench.enter("print x");
        bench.answers(0, "^error,msg=\"No x.\"\n", "");
        bench.answers(1, second, "");
        assert_eq!(bench.session.has_erred, has_erred);
    }
    bench.session.handle_news(GdbNews::Ended(1, Ending::Exit(3)), bench.now);
    assert_eq!(bench.session.fault(), Some(3));
}
