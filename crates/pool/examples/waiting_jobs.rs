//! For the benchmark: submits this many separate jobs, of many sizes and lengths, that can run only on
//! one node of the pool that is up. Starting a command for each would take minutes.

use std::error::Error;

use muster_batch::{
    Attribute, Command, Comparison, Layout, Payload, Plan, Requirement, Step, Submission,
    TimeLimit, Value,
};
use muster_pool::Pool;
use muster_sched::{Answer, Ask};

/// The manager stores all that come at once together.
const LINES: usize = 50;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, count, node] = &Vec::from_iter(std::env::args())[..] else {
        return Err("how many jobs, and for which node?".into());
    };
    let (count, pool) = (count.parse()?, &Pool::needed(None)?);
    std::thread::scope(|scope| {
        for first in 0..LINES {
            scope.spawn(move || {
                let mut line = pool.connect_to_manager().expect("the manager answers");
                for number in (first..count).step_by(LINES) {
                    let (submission, token) =
                        (Box::new(job(number, node)), muster_seal::random_number());
                    let answer = line.ask(&Ask::Submit { submission, token, only_check: false });
                    assert!(matches!(answer, Ok(Answer::Submitted(_))), "{answer:?}");
                }
            });
        }
    });
    Ok(())
}

fn job(number: usize, node: &str) -> Submission {
    let machine = Value::Names(vec![node.to_owned()]);
    let step = Step {
        layout: Layout::Loose { ranks: 1 + number as u32 % 8 },
        time_limit: TimeLimit {
            hard_seconds: Some(600 * (1 + number as u64 % 25)),
            soft_seconds: None,
        },
        requirements: Some(Requirement::Test(Attribute::Machine, Comparison::Equal, machine)),
        ..Step::default()
    };
    let command =
        Command { program: Some("true".into()), folder: "/".into(), ..Command::default() };
    Submission {
        plan: Plan { name: "waiting".into(), steps: vec![step], ..Plan::default() },
        payload: Payload { commands: vec![command], ..Payload::default() },
    }
}
