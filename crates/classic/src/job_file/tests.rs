use muster_batch::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::*;

/// Makes a date's digits its time, so that a test can read it.
fn digits(parts: [i32; 6]) -> Option<u64> {
    Some(parts.iter().fold(0, |all, &part| all * 100 + part as u64))
}

fn with_setting<Value>(act: impl FnOnce(&Setting) -> Value) -> Value {
    act(&Setting {
        file_name: OsStr::new("jobs/run.cmd"),
        folder: Path::new("/data"),
        user: "me",
        home: Path::new("/home/me"),
        host: "head.example.org",
        environment: &[("TOKEN".into(), "hush".into()), ("LANG".into(), "C".into())],
        file_mask: 0o27,
        now_ms: 20301231120000,
        local_time: &digits,
        today: [2030, 12, 31],
    })
}

fn attempt(file: impl AsRef<[u8]>) -> Result<Reading, Error> {
    with_setting(|setting| read(file.as_ref(), setting))
}

/// A file with a directive for each part between ` / `, and a last `queue`.
fn file(directives: &str) -> String {
    directives.split(" / ").chain(["queue"]).map(|it| format!("# @ {it}\n")).collect()
}

fn job(directives: &str) -> Reading {
    attempt(file(directives)).unwrap()
}

fn slurm(options: &str) -> Reading {
    attempt(format!("#!/bin/sh\n#SBATCH {options}\ntrue\n")).unwrap()
}

impl Reading {
    fn step(&self) -> &Step {
        self.submission.plan.steps.last().unwrap()
    }

    fn command(&self) -> &Command {
        self.submission.payload.commands.last().unwrap()
    }

    fn output(&self) -> String {
        messages::spelled(&self.command().output.as_ref().unwrap().0)
    }

    #[track_caller]
    fn shows(&self, rows: &[&str]) {
        let shown =
            Vec::from_iter(describe(&self.submission).split_whitespace().map(str::to_owned))
                .join(" ");
        for row in rows {
            assert!(shown.contains(row), "no {row:?} in {shown}");
        }
    }
}

#[test]
fn directives_are_read_however_they_are_spaced_and_switched_off_ones_are_not() {
    let reading =
        attempt("#@CLASS=a\n##@ class = b\n# #@ node = 9\n \t#\t@\u{a0}Group\t=\tg \n#@Queue")
            .unwrap();
    reading.shows(&["class a group g ranks 1 restart yes"]);
    assert_eq!(reading.line_of(0, "class"), Some((1, "#@CLASS=a")));
    assert_eq!((reading.line_of(0, "layout"), reading.warnings.len()), (None, 0));
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    for clean in
        ["#!/bin/sh\n# @ arguments = a \\\n b\n# @ queue\nls\n", "#!/bin/sh\n#SBATCH -J é\nls\n"]
    {
        for saved in [format!("\u{feff}{}", clean.replace('\n', "\r\n")), clean.replace('\n', "\r")]
        {
            assert_eq!(attempt(saved).unwrap().submission, attempt(clean).unwrap().submission);
        }
    }
}

#[test]
fn a_script_and_its_paths_keep_bytes_that_are_not_text() {
    let bytes = b"# @ output = caf\xe9\n# @ queue\nexit\n\0\xff\r\n";
    let reading = attempt(bytes).unwrap();
    assert_eq!(reading.command().output, Some(Text(b"caf\xe9".to_vec())));
    assert_eq!(reading.submission.payload.script, Some(Text(bytes.to_vec())));
}

#[test]
fn continued_lines_are_joined_and_never_run() {
    let text = "# @ environment = A=1; \\\n#  B='x; #y'; \\ \n## OFF=1; \\\n  C = \"p q\";\n# @ class = a \\\n# @ queue\nls\n";
    let reading = attempt(text).unwrap();
    reading.shows(&["class a ranks", "variables A=1, B=\"x; #y\", C=\"p q\""]);
    assert_eq!(
        reading.submission.payload.script,
        Some(Text::from(&text.replace("  C =", "#  C =")))
    );
}

#[test]
fn a_comment_after_a_value_is_dropped_with_a_warning() {
    let reading = job("output = a#b # where / notify_user =");
    assert_eq!((reading.output().as_str(), reading.warnings.len()), ("a#b", 1));
}

#[test]
fn variables_are_spelled_out_at_the_queue_line() {
    let reading = job(
        "job_name = j$(Cluster) / queue / job_name = late / site = s / executable = bin/$(site).x / \
         output = $(home)/$(user)-$(Host)-$(job_name)-$(step_name)-$(stepid)-$(base_executable)-$(no) / \
         error = $(output) / step_name = two / initialdir = ~/w",
    );
    assert_eq!(reading.output(), "/home/me/me-head-j$(jobid)-two-1-s.x-$(no)");
    assert_eq!(reading.command().error, reading.command().output);
    assert_eq!(reading.submission.plan.name, Text::from("j\0j"));
    assert_eq!(reading.warnings.len(), 3, "{:?}", reading.warnings);
    reading.shows(&["runs /home/me/w/bin/s.x folder /home/me/w"]);
}

#[test]
fn errors_are_dropped_only_if_output_alone_is_named() {
    job("class = a").shows(&["folder /data output kept for `muster logs` error with the output"]);
    job("output = o").shows(&["output o error /dev/null"]);
}

#[test]
fn steps_inherit_all_but_names_and_dependencies() {
    let reading = job(
        "class = c / step_name = a.1 / queue / step_name = b / dependency = a.1==0 / queue / queue / \
         dependency = (a.1 > 0) && b == cc_notrun || 2 != CC_REMOVED",
    );
    reading.shows(&["step b class c ranks 1 runs if a.1 == 0", "step 2 class c ranks 1 restart"]);
    reading.shows(&["runs if ((a.1 > 0) && (b == CC_NOTRUN)) || (2 != CC_REMOVED)"]);
    assert_eq!(reading.line_of(3, "class"), Some((1, "# @ class = c")));
}

#[test]
fn each_set_of_placing_keywords_gives_its_layout() {
    let per_node = |each, least, most| Layout::PerNode { each, least, most };
    for (directives, layout, warnings) in [
        ("job_type = parallel / node = 2,4 / tasks_per_node = 3", per_node(3, 2, 4), 0),
        ("node = 3 / total_tasks = 14", Layout::Even { ranks: 14, nodes: 3 }, 0),
        ("job_type = mpich / total_tasks = 2", Layout::Loose { ranks: 2 }, 0),
        ("total_tasks = 8 / tasks_per_node = 4", per_node(4, 2, 2), 0),
        ("total_tasks = 9 / blocking = 4", Layout::Blocks { ranks: 9, size: 4 }, 0),
        ("total_tasks = 9 / blocking = UNLIMITED / node = 2", Layout::Loose { ranks: 9 }, 1),
        (
            "task_geometry = { (2, 0) (1) } / total_tasks = 3",
            Layout::Geometry(vec![vec![2, 0], vec![1]]),
            0,
        ),
        ("min_processors = 2 / max_processors = 5", per_node(1, 2, 5), 0),
        ("job_type = serial / node = 1", Layout::Serial, 0),
        ("job_type = serial / node = 2", Layout::Serial, 1),
        ("node = 2 / tasks_per_node = 4 / queue / node = 3", per_node(4, 3, 3), 0),
        (
            "node = 2 / tasks_per_node = 4 / queue / total_tasks = 3",
            Layout::Even { ranks: 3, nodes: 2 },
            0,
        ),
        ("node = 2 / queue / job_type = serial", Layout::Serial, 0),
    ] {
        let reading = job(directives);
        assert_eq!(
            (&reading.step().layout, reading.warnings.len()),
            (&layout, warnings),
            "{directives}"
        );
    }
}

#[test]
fn resources_limits_and_the_rest_reach_the_step() {
    let reading = job(
        "resources = ConsumableCpus(2) ConsumableMemory (0.5 GB) Seats(3) / gpus_per_node = 1 / \
         node_usage = not_shared / core_limit = 0 / stack_limit = 1kw,9mb / cpu_limit = unlimited,1:00 / \
         network.MPI = css0,not_shared,US / hold = user / user_priority = 70 / restart = no / \
         checkpoint = no / notification = error / notify_user = a@b / startdate = 09:30 / \
         wall_clock_limit = 30:00:00,90 / arguments = -n 'a b' / \
         requirements = (Arch == \"p2sc\" && OpSys == \"AIX51\")&&(Memory >= 1024) / \
         preferences = !(Machine == { \"a\" \"b\" }) || Pool == 1",
    );
    let step = reading.step();
    assert_eq!(
        (step.threads, step.memory_bytes, step.start_at_ms),
        (Some(2), Some(1 << 29), Some(20301231093000))
    );
    assert_eq!(reading.warnings, [""; 0]);
    reading.shows(&[
        "3 seats each node 1 GPU, no other job",
        "requires ((Arch == \"p2sc\") && (OpSys == \"AIX51\")) && (Memory >= 1024)",
        "prefers (!(Machine == {\"a\" \"b\"})) || (Pool == \"1\")",
        "time limit 30 hours soft limit 1 minute 30 seconds",
        "held by its owner priority 70 restart no notifies a@b, of failure",
        "arguments -n \"a b\"",
        "MP_EUIDEVICE=css0, MP_EUILIB=us",
        "core 0 (soft 0), cpu unlimited (soft 60), stack 4096 (soft 4096)",
    ]);
    let whole =
        job("tasks_per_node = 2 / node_resources = ConsumableCpus(8) ConsumableMemory(100)");
    assert_eq!((whole.step().threads, whole.step().node_memory_bytes), (Some(4), Some(100 << 20)));
    job("network.mpi = ethernet,,IP").shows(&["variables MP_EUILIB=ip"]);
}

#[test]
fn only_variables_that_are_asked_for_are_carried_and_their_values_are_not_shown() {
    let carried = |directives| {
        Vec::from_iter(job(directives).submission.payload.environment.into_iter().map(|it| it.0))
    };
    assert_eq!(carried("class = a"), []);
    assert_eq!(carried("environment = COPY_ALL; !TOKEN"), [Text::from("LANG")]);
    let reading = job("environment = $TOKEN");
    assert_eq!(reading.command().variables, [("TOKEN".into(), Some("hush".into()))]);
    assert!(
        !reading.command().copies_environment && !describe(&reading.submission).contains("hush")
    );
}

#[test]
fn each_keyword_gives_one_warning_or_is_in_the_manual() {
    for (keyword, _) in keywords::ignored() {
        let warnings = job(&format!("{keyword} = 1 # x / queue / {keyword} = 2 / queue")).warnings;
        assert!(
            matches!(&warnings[..], [only] if only.starts_with(&format!("line 1: {keyword} is ignored")))
        );
    }
    assert!(job("wall_clok_limit = 1").warnings[0].ends_with("did you mean wall_clock_limit?"));
    let manual = include_str!("../../../../docs/job-files.md").to_lowercase();
    for keyword in keywords::followed() {
        assert!(manual.contains(&format!("`{keyword}`")), "{keyword}");
    }
}

#[test]
fn a_bad_directive_is_refused_with_its_line() {
    for (directive, cause) in [
        ("node = 4,2", "smaller number"),
        ("total_tasks = 0", "from 1 to"),
        ("class quick", "= is missing"),
        ("queue 3", "stand alone"),
        ("job_type = paralel", "did you mean parallel?"),
        ("wall_clock_limit = soon", "not a time"),
        ("dependency = frist == 0", "did you mean first?"),
        ("step_name = first", "also named"),
        ("requirements = (Memroy > 1)", "did you mean Memory?"),
        ("requirements = (Arch > \"a\")", "only with =="),
        ("requirements = (Disk > 1", "missing at the end"),
        ("task_geometry = {(0,2)}", "task 1 is missing"),
        ("environment = COPY_AL", "is not COPY_ALL"),
        ("output = $(output)", "refers to itself"),
        ("output = a\0j", "zero byte"),
        ("startdate = 02/30/2031", "month first"),
    ] {
        let error = attempt(file(&format!("step_name = first / queue / {directive}"))).unwrap_err();
        assert!(error.line == Some(3) && error.cause.contains(cause), "{directive}: {error}");
        assert!(error.text.starts_with("# @ ") && !error.text.contains('\0'));
    }
}

#[test]
fn files_that_cannot_be_jobs_or_pass_a_limit_are_refused() {
    let doubling =
        String::from_iter((0..20).map(|it| format!("v{it} = $(v{0})$(v{0}) / ", it + 1)));
    for (text, cause) in [
        ("# @ class = a\nls".to_owned(), "`queue` line is missing"),
        ("#\0!\0".to_owned(), "not plain text"),
        ("\n".to_owned(), "empty"),
        ("x".repeat(MAX_JOB_FILE_BYTES + 1), "4 MiB"),
        ("#@queue\n".repeat(MAX_STEPS + 1), "1000 steps"),
        (file(&format!("requirements = {}", "(".repeat(9999))), "32 deep"),
        (file(&format!("{doubling}v20 = {} / output = $(v0)", "x".repeat(9999))), "16 MiB"),
        ("#SBATCH -a 0-1000000".to_owned(), "1000000 elements"),
        ("#SBATCH -J a b".to_owned(), "not an option"),
    ] {
        let error = attempt(text).unwrap_err();
        assert!(error.cause.contains(cause), "{error}");
    }
}

#[test]
fn a_plain_script_is_one_task_with_the_environment() {
    let reading = attempt("# @param size how large\nls\n").unwrap();
    reading.shows(&["job run.cmd step 0 ranks 1", "output kept", "all that are set here"]);
    assert_eq!((reading.submission.payload.environment.len(), reading.warnings.len()), (2, 0));
}

#[test]
fn sbatch_options_are_read_in_every_spelling() {
    let reading = slurm(
        "-J 'my job' -N2 --ntasks-per-node 4 -c 2 --mem-per-cpu=1G --gres=gpu:2 -t 90 # note\n\n\
         #SBATCH --out=%x-%u-%j%%.log -D sub -p big -q low -A lab --no-requeue -H --exclusive\n\
         #SBATCH -C 'a&(b|c)' -x n[1-2] --mail-type=begin,END -d afterany:4 --export=LANG,A=1",
    );
    assert_eq!(
        (reading.step().memory_bytes, &reading.slurm_warnings[..]),
        (Some(2 << 30), &[][..])
    );
    assert_eq!(reading.line_of(0, "partition").unwrap().0, 4);
    reading.shows(&[
        "class low partition big account lab ranks 4 on each of 2 nodes each rank 2 cores",
        "2 GPUs, no other job",
        "(Feature == \"c\"))) && (Machine != {\"n1\" \"n2\"})",
        "time limit 1 hour 30 minutes runs if job 4 has ended held by its owner restart no",
        "of start, success, failure",
        "folder /data/sub output my job-me-$(jobid)%.log error with the output variables LANG as it is here, A=1",
    ]);
    assert_eq!(slurm("-n 2").output(), "slurm-$(jobid).out");
    assert_eq!(slurm("-a 1-3").output(), "slurm-$(jobid)_$(index).out");
    assert_eq!(slurm("-a 1-3 -o %j").output(), "$(jobid)_$(index)");
    slurm("-w a,b").shows(&["ranks 1 on each of 2 nodes", "all that are set here"]);
}

#[test]
fn what_only_slurm_follows_is_warned_of_apart_and_kept_for_it() {
    let reading = slurm("--signal USR1 -d singleton\nls\n#SBATCH -n 9");
    assert_eq!((reading.warnings.len(), reading.slurm_warnings.len()), (0, 3));
    assert_eq!(
        reading.submission.payload.slurm_words,
        ["--signal", "USR1", "-d", "singleton"].map(Text::from)
    );
    let both = slurm("-n 4\n# @ queue");
    assert_eq!((&both.step().layout, both.slurm_warnings.len()), (&Layout::Serial, 1));
    assert_eq!(both.submission.payload.slurm_words.len(), 2);
}

#[test]
fn each_system_has_its_own_rule_for_lengths_of_time() {
    let hard = |limit: Result<TimeLimit, String>| limit.unwrap().hard_seconds.unwrap_or(0);
    assert_eq!(
        ["90", "10:00", "1:00:00.7", "1h30m", "unlimited"].map(|it| hard(parse_time_limit(it))),
        [90, 600, 3601, 5400, 0]
    );
    assert_eq!(
        ["90", "10:30", "1-2", "1-0:1", "0"].map(|it| hard(parse_slurm_time(it))),
        [5400, 630, 93600, 86460, 0]
    );
    assert!(["", "0", "1:2:3:4", "-5", "1.5h"].iter().all(|it| parse_time_limit(it).is_err()));
}

#[test]
fn starts_are_read_in_both_systems_forms() {
    for (text, wanted) in [
        ("02/29/32 7:05", 20320229070500),
        ("2031-03-04T05:06:07", 20310304050607),
        ("1/2", 20310102000000),
        ("4pm", 20301231160000),
        ("09:00", 20310101090000),
        ("noon tomorrow", 20310101120000),
        ("now+1hour", 20301231120000 + 3_600_000),
    ] {
        assert_eq!(with_setting(|setting| parse_start(text, setting)), Ok(wanted), "{text}");
    }
}

#[test]
fn lists_of_indices_and_of_jobs_are_read() {
    assert_eq!(
        parse_array("7,1-7:3,2%4"),
        Ok(Array { indices: vec![1, 2, 4, 7], most_running: Some(4) })
    );
    assert!(["", "3-1", "1-5:0", "0-4294967295"].iter().all(|it| parse_array(it).is_err()));
    let after = |job, outcome| Dependency::Job { job, outcome };
    let both = vec![after(1, Outcome::Succeeded), after(2, Outcome::Succeeded)];
    assert_eq!(parse_dependency("1,2"), Ok(Dependency::All(both.clone())));
    assert_eq!(parse_dependency("afterok:1?afterok:2"), Ok(Dependency::Any(both)));
    assert_eq!(parse_dependency("afternotok:3"), Ok(after(3, Outcome::Failed)));
    assert!(["", "afterok", "afterok:x", "1,2?3"].iter().all(|it| parse_dependency(it).is_err()));
}

#[test]
fn nothing_panics_and_no_message_can_drive_a_terminal() {
    let keywords = keywords::followed().map(|it| format!("# @ {it} = "));
    let options =
        "-a -b -C -c -d -G -N -n -o -t -w --mem --gres --export --ntasks-per-node".split(' ');
    let starts = Vec::from_iter(keywords.chain(options.map(|it| format!("#SBATCH {it} "))));
    let pieces = "0~1~12~99999~4294967295~:~,~-~.~/~%~(~)~{~}~$(~node~==~&&~!~\"~\\~ ~é~\x1b~\0~gb~pm~now+~Memory~;~=~#~\r~gpu";
    let value =
        prop::collection::vec(prop::sample::select(Vec::from_iter(pieces.split('~'))), 0..6);
    let lines = prop::collection::vec((prop::sample::select(starts), value), 1..3);
    let config = Config { cases: 3000, failure_persistence: None, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&lines, |lines| {
        let mut text = String::from_iter(
            lines.iter().map(|(start, value)| format!("{start}{}\n", value.concat())),
        );
        text.extend(text.contains('@').then_some("#@queue\n"));
        let said = match attempt(text) {
            Ok(it) => {
                describe(&it.submission) + &it.warnings.concat() + &it.slurm_warnings.concat()
            }
            Err(error) => error.to_string(),
        };
        prop_assert!(!said.contains(['\x1b', '\0', '\r']), "{said:?}");
        Ok(())
    });
    outcome.unwrap();
}
