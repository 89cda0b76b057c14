use std::ffi::OsString;

use muster_job::{Binding, parse_host_list};

use super::table::SETTINGS;
use super::*;

fn words(text: &str) -> Vec<OsString> {
    text.split_whitespace().map(Into::into).collect()
}

fn request(variables: &str, arguments: &str) -> Result<Request, Error> {
    let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
    Request::parse(&words(arguments), &pairs.map(|(name, it)| (name.into(), it.into())).collect())
}

fn counts(arguments: &str) -> Result<Counts, Error> {
    Counts::of(&request("", arguments)?)
}

fn names(partition: Result<Partition, Error>) -> Result<String, Error> {
    Ok(partition?.lines().map(|host| &*host.name).collect())
}

/// The host of each task.
fn placed(list: &str, arguments: &str) -> Result<String, Error> {
    match HostList::parse(list.as_bytes())?.places {
        Places::Hosts(lines) => names(Partition::listed(&lines, counts(arguments)?)),
        Places::Pools(pools) => {
            let shown = |Batch { partition, tasks, nodes }| {
                format!("{tasks}@{}/{} ", partition.unwrap(), nodes.unwrap_or(0))
            };
            Ok(counts(arguments)?.batches(&pools).into_iter().map(shown).collect())
        }
    }
}

fn translated(command: &str) -> Result<(String, usize), Error> {
    let (name, flags) = command.split_once(' ').unwrap();
    let Translation { arguments, warnings } =
        Wrapper::named(name).unwrap().translate(&words(flags))?;
    Ok((arguments.join(" ".as_ref()).into_string().unwrap(), warnings.len()))
}

#[test]
fn the_manual_has_the_tables_of_the_code() {
    let manual = include_str!("../../../../docs/poe.md");
    for table in tables() {
        assert!(
            format!("{manual}\n").contains(&format!("{table}\n")),
            "docs/poe.md needs:\n{table}"
        );
    }
}

#[test]
fn a_flag_is_its_variable_in_lower_case_and_no_two_are_alike() {
    let mut seen = std::collections::HashSet::new();
    for setting in SETTINGS {
        let name = setting.variable.replace("SP_", "SP").to_lowercase();
        let flag = setting.flags.first();
        assert!(flag.is_none_or(|flag| name.ends_with(flag)), "{}", setting.variable);
        assert!(seen.insert(setting.variable) && setting.flags.iter().all(|it| seen.insert(it)));
    }
}

#[test]
fn flags_are_taken_from_anywhere_and_beat_variables() {
    let request =
        request("MP_PROCS=wrong MP_LABELIO=YES MP_NODES=", "-ilevel 0 a -v -procs 3 b").unwrap();
    assert_eq!(request.words, words("a -v b"));
    assert_eq!((request.parsed("MP_PROCS"), request.get("MP_NODES")), (Some(3), None));
    assert!(request.is("MP_LABELIO", "yes") && !request.hears(Level::Warning));
}

#[test]
fn a_fence_or_noarglist_protects_the_programs_arguments() {
    let left = |variables, arguments| request(variables, arguments).unwrap().words;
    assert_eq!(left("MP_FENCE=--", "a -procs 2 -- -procs x --"), words("a -procs x --"));
    assert_eq!(left("MP_NOARGLIST=yes MP_FENCE=b", "a -procs 2 b"), words("a -procs 2 b"));
    assert_eq!(left("", "a -- -procs 2"), words("a --"));
}

#[test]
fn only_words_between_bare_quotes_are_joined_and_lose_them() {
    let left = |arguments| request("", arguments).unwrap().words;
    assert_eq!(left(r#"a "two -procs words" b"#), ["a", "two -procs words", "b"]);
    assert_eq!(left(r#"a "one" "" "-procs" b"#), ["a", "one", "", "-procs", "b"]);
    for kept in [r#"a "one"s b"#, r#"a "open b"#, r#""a "b c"d"#, r#"""#] {
        assert_eq!(left(kept), words(kept));
    }
}

#[test]
fn values_are_checked_even_where_they_have_no_effect() {
    let good = "-eager_limit 64K -buffer_mem 2m,1G -msg_api mpi,LAPI -retry wait -task_affinity 0,2 -instances max";
    assert!(request("MP_ACK_THRESH=31 MP_HOSTFILE=", good).is_ok());
    let bad = "procs 0,procs 8193,euilib US,labelio y,eager_limit 257K,eager_limit 1X,retry soon,ilevel 7,\
               stdinmode -1,buffer_mem 99999999999G,newjob parallel,task_affinity near,procs";
    for flag in bad.split(',') {
        let error = request("", &format!("a -{flag}")).err().expect(flag).to_string();
        assert!(error.starts_with(&format!("-{}", flag.split(' ').next().unwrap())), "{error}");
    }
}

#[test]
fn a_missing_feature_is_a_warning_and_vanished_hardware_is_information() {
    let request = request("MP_LLFILE=1 MP_PMDLOG=no MP_CSS_INTERRUPT=yes MP_PROC=2 MP_PROCS=2", "");
    let notes = request.unwrap().idle_settings();
    let levels: Vec<_> =
        notes.iter().map(|Note(level, text)| (*level as u8, &text[3..7])).collect();
    assert_eq!(levels, [(1, "LLFI"), (2, "PMDL"), (2, "CSS_"), (2, "PROC")]);
}

#[test]
fn the_third_count_is_derived_and_all_must_agree() {
    let pair = |arguments| counts(arguments).ok().map(|it| (it.tasks.unwrap(), it.nodes.unwrap()));
    assert_eq!(pair("-nodes 3"), Some((3, 3)));
    for arguments in
        ["-nodes 3 -tasks_per_node 2", "-procs 6 -nodes 3", "-procs 6 -tasks_per_node 2"]
    {
        assert_eq!(pair(arguments), Some((6, 3)));
    }
    for arguments in [
        "-tasks_per_node 2",
        "-procs 7 -nodes 3",
        "-procs 7 -tasks_per_node 2",
        "-procs 6 -nodes 3 -tasks_per_node 3",
        "-nodes 8192 -tasks_per_node 8192",
    ] {
        assert_eq!(pair(arguments), None, "{arguments}");
    }
}

#[test]
fn tasks_follow_the_lines_of_a_host_list() {
    let list =
        "\u{feff}! two hosts\r\na\r\n\r\n b\tSHARED multiple # slow\r\nA\r\nb ! again\r\nc:2";
    assert_eq!(placed(list, "").unwrap(), "a");
    assert_eq!(placed(list, "-procs 6").unwrap(), "ababcc");
    assert_eq!(placed(list, "-procs 4 -nodes 2").unwrap(), "abab");
    assert_eq!(placed(list, "-nodes 3 -tasks_per_node 3").unwrap(), "aaabbbccc");
    assert_eq!(placed(list, "-procs 7"), Err(Error::TooFewLines { lines: 6, tasks: 7 }));
    assert_eq!(placed(list, "-nodes 4"), Err(Error::TooFewNodes { hosts: 3, nodes: 4 }));
    for wrong in ["a\n@1", "a\na b", "a\n-oProxyCommand=x", "a\n@", "a:100000\nb"] {
        assert!(matches!(placed(wrong, ""), Err(Error::Line(2, _))), "{wrong}");
    }
    assert_eq!(placed("! none", ""), Err(Error::NoHosts));
}

#[test]
fn each_task_takes_the_pool_of_its_line_and_the_last_supplies_the_rest() {
    let list = "@1\n@1\n@Big shared ! why\n@2";
    assert_eq!(placed(list, "").unwrap(), "1@1/0 ");
    assert_eq!(placed(list, "-procs 6").unwrap(), "2@1/0 1@Big/0 3@2/0 ");
    assert_eq!(placed(list, "-nodes 4 -tasks_per_node 2").unwrap(), "2@1/1 2@Big/1 4@2/2 ");
    let anywhere = counts("-procs 6 -nodes 2").unwrap().batches(&[]);
    assert_eq!(anywhere, [Batch { partition: None, tasks: 6, nodes: Some(2) }]);
}

#[test]
fn nodes_are_shared_unless_a_setting_or_a_used_line_says_otherwise() {
    for (variables, list, is_exclusive) in [
        ("MP_EUILIB=us", "", false),
        ("MP_CPU_USE=unique", "", true),
        ("MP_ADAPTER_USE=dedicated", "", true),
        ("MP_ADAPTER_USE=dedicated MP_CPU_USE=multiple", "", false),
        ("MP_CPU_USE=unique", "a shared multiple\nb m", false),
        ("MP_CPU_USE=unique", "a shared multiple\nb", true),
        ("", "@1\n@1 DEDICATED", true),
        ("", "a:2\nb unique", false),
    ] {
        let list = HostList::parse(list.as_bytes()).ok();
        let found = request(variables, "").unwrap().is_exclusive(list.as_ref(), 2);
        assert_eq!(found, is_exclusive, "{variables} {list:?}");
    }
}

#[test]
fn a_job_waits_for_as_long_as_its_retries_would_take() {
    let seconds = |flags| request("", flags).unwrap().patience().map(|time| time.as_secs());
    assert_eq!(seconds("-retry 20 -retrycount 3"), Some(60));
    assert_eq!(seconds("-retry 20"), Some(20));
    assert_eq!(seconds("-retry WAIT -retrycount 0"), Some(u64::MAX));
    assert_eq!(["", "-retrycount 3", "-retry 9 -retrycount 0"].map(seconds), [None; 3]);
}

#[test]
fn pses_options_become_settings_unless_a_fence_protects_them() {
    let size = |variables, line| request(variables, line).map(|it| it.parsed::<u32>("MP_PROCS"));
    assert_eq!(size("MP_PROCS=2 PSE_PEERS=3", "a -peers 4"), Ok(Some(4)));
    assert_eq!(size("MP_PROCS=2 PSE_PEERS=3", "a"), Ok(Some(2)));
    assert_eq!(size("PSE_PEERS=3", "a -on b"), Ok(Some(3)));
    assert_eq!(size("PSE_FARM=f", "a -on b,c"), Ok(Some(2)));
    assert_eq!(size("MP_NODES=2", "a -peers 4 -local"), Ok(Some(1)));
    assert!(size("", "a -peers 4 -procs 2").is_err() && size("", "a -peers 8193").is_err());
    let left = |variables, arguments| request(variables, arguments).unwrap().words;
    assert_eq!(left("", "a -procs 2 -on b -use c"), words("a -on b -use c"));
    assert_eq!(left("MP_FENCE=--", "a -peers 2 -- -on b"), words("a -on b"));
    assert_eq!(left("", r#"a -peers 2 "-on" b"#), words("a -on b"));
    assert_eq!(left("MP_NOARGLIST=yes PSE_PEERS=2", "a -peers 3"), words("a -peers 3"));
}

#[test]
fn an_allocation_gives_its_tasks_unless_counts_are_set() {
    let nodes = parse_host_list("a:2,b:3").unwrap();
    let placed = |arguments| names(Partition::allocated(&nodes, counts(arguments).unwrap())).ok();
    let all = ["", "-procs 3", "-nodes 2", "-procs 3 -nodes 1", "-nodes 3"].map(placed);
    assert_eq!(all.map(Option::unwrap_or_default), ["aabbb", "aab", "ab", "aaa", ""]);
}

#[test]
fn settings_become_the_librarys_variables() {
    let setting = |hosts, variables, name: &str| {
        let partition = Partition::of_lines(&parse_host_list(hosts).unwrap());
        let job = request(variables, "").unwrap().job(&[words("a")], &partition).unwrap();
        let found = job.programs[0].environment.iter().rfind(|(its, _)| its == name);
        (
            found.map(|(_, value)| value.to_str().unwrap().to_owned()).unwrap_or_default(),
            job.binding,
        )
    };
    let transport = |hosts, variables| setting(hosts, variables, "MUSTER_TRANSPORT").0;
    assert_eq!([transport("a", "MP_EUILIB=ip"), transport("a,b", "MP_EUILIB=ip")], ["", "tcp"]);
    assert_eq!(transport("a", "MP_EUILIB=us MP_SHARED_MEMORY=no"), "tcp");
    assert_eq!(transport("a,b", "MP_EUILIB=us MP_SHARED_MEMORY=no"), "fastest");
    let both = setting("a", "MP_TIMEOUT=300 MP_TASK_AFFINITY=MCM", "MUSTER_CONNECT_TIMEOUT");
    assert_eq!(both, ("300".into(), Binding::Socket));
}

#[test]
fn a_command_gets_a_shell_only_if_it_needs_one() {
    let orders = parse_orders(b"! first\r\na 'b  c'\r\na > out.$MP_CHILD\r\nQUIT", 1).unwrap();
    let [Order::Run(plain), Order::Run(redirected), Order::Quit] = &orders[..] else {
        panic!("{orders:?}");
    };
    assert_eq!(plain, &["a", "b  c"]);
    assert!(redirected[0] == "/bin/sh" && first_program(redirected) == Some(("a", false)));
    assert!(matches!(parse_orders(b"a\nb 'c", 5), Err(Error::Line(6, _))));
}

#[test]
fn compiler_flags_are_translated_or_dropped() {
    let flags = "mpcc_r -O5 -qarch=pwr3 -us -bmaxdata:0x80000000 -Wl,-bmaxstack:9,-z,now -qsmp=omp:noauto -u f -o -us a.c";
    assert_eq!(
        translated(flags),
        Ok(("-pthread -O3 -Wl,-z,now -fopenmp -u f -o -us a.c".into(), 0))
    );
    let (flags, warning_count) =
        translated("mpxlf90 -qfixed=132 -WF,-DA,-DB=1 -u -qREALSIZE=8 -qnew").unwrap();
    let end = "-ffree-form -ffixed-form -ffixed-line-length-132 -DA -DB=1 -fimplicit-none -fdefault-real-8";
    assert!(flags.ends_with(end) && warning_count == 2, "{flags}");
    let is_static = |command| translated(command).unwrap().0.contains("-fno-automatic");
    let commands =
        ["mpxlf a.f", "mpxlf90 -qsave", "mpxlf -qnosave", "mpxlf_r -qsmp=omp", "mpxlf95 a.f"];
    assert_eq!(commands.map(is_static), [true, true, false, false, false]);
    let recursive = ["mpxlf -qrecur", "mpxlf -qrecur -qnosave", "mpxlf -frecursive"];
    assert_eq!(recursive.map(is_static), [true, false, false]);
}

#[test]
fn dependencies_are_written_beside_the_object_while_it_is_compiled() {
    for (command, flags, warning_count) in [
        ("mpcc -M -c src/a.c", "-MD -c src/a.c -MF a.u", 0),
        ("mpCC -qmakedep=gcc -c a.C -o out/b.o", "-MD -c a.C -o out/b.o -MF out/b.u", 0),
        ("mpcc -M -c a.c -MF own", "-MD -c a.c -MF own", 0),
        ("mpcc -M -c a.c b.c", "-MD -c a.c b.c", 1),
        ("mpcc -M a.c", "-M a.c", 0),
    ] {
        assert_eq!(translated(command), Ok((flags.into(), warning_count)));
    }
    let (flags, warning_count) = translated("mpxlf -M -c a.f").unwrap();
    assert!(!flags.contains("-M") && warning_count == 1, "{flags}");
}

#[test]
fn a_compiler_flag_whose_meaning_cannot_be_kept_is_refused() {
    let other_width = if cfg!(target_pointer_width = "64") { "-q32" } else { "-q64" };
    for flag in ["-qintsize=2", "-qautodbl=dblpad", "-qdpc=e", "-qnoextname", "-U", other_width] {
        assert!(
            matches!(translated(&format!("mpxlf {flag}")), Err(Error::CompilerFlag { .. })),
            "{flag}"
        );
    }
}
