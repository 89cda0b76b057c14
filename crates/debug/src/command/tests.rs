use super::*;

fn read(script: &str) -> Vec<Result<(Option<Choice>, Command), String>> {
    let mut reader = Reader::default();
    let lines = script_lines(script.as_bytes()).unwrap();
    lines.iter().filter_map(|line| reader.take(line)).collect()
}

fn for_gdb(script: &str) -> (Option<String>, ForGdb) {
    let [Ok((choice, Command::Gdb(command)))] = &read(script)[..] else { panic!("{script}") };
    (choice.clone().and_then(|it| it.0).map(|it| it.to_string()), command.clone())
}

#[test]
fn ranks_before_a_command_are_for_it_alone() {
    let (ranks, command) = for_gdb("ranks 7, 0-2 c &");
    assert_eq!((ranks.unwrap().as_str(), command.line.as_str()), ("0-2,7", "c"));
    assert!(command.is_in_background && command.kind == Kind::Continue);
    assert_eq!(read("rank all"), [Ok((Some(Choice(None)), Command::Choose))]);
    assert_eq!(read("ranks"), [Ok((None, Command::Status))]);
}

#[test]
fn a_block_is_one_command_through_its_own_end() {
    let (_, command) = for_gdb("rank 1 commands\n if x\n  print x\n end\nend\n");
    assert_eq!((&*command.line, &*command.body), ("commands", " if x\n  print x\n end\nend\n"));
    assert_eq!(for_gdb("python\nif x:\n  pass\nend").1.body, "if x:\n  pass\nend\n");
    assert_eq!(for_gdb("print 1 + \\\n2").1.line, "print 1 + 2");
}

#[test]
fn a_script_from_windows_reads_as_any_other() {
    let plain = "# start\nranks 1\ncommands\nbt\nend\nquit 3\n";
    assert_eq!(read(&format!("\u{feff}{}", plain.replace('\n', "\r\n"))), read(plain));
    assert!(script_lines(b"\xff\xfeb\0t\0").unwrap_err().contains("UTF-8"));
}

#[test]
fn what_cannot_work_is_refused_with_a_reason() {
    let long = format!("print {}", "1".repeat(MAX_COMMAND_BYTES));
    for (line, words) in [
        ("ranks 3-1 bt", "names no ranks"),
        ("rank one", "names no ranks"),
        ("quit 300", "0 to 255"),
        ("patience -1", "seconds"),
        ("run a b", "its arguments"),
        ("rank 1 kill", "whole job"),
        ("attach 1", "stays with its rank"),
        ("shell", "needs a terminal"),
        (&long, "at most"),
    ] {
        assert!(read(line)[0].as_ref().is_err_and(|it| it.contains(words)), "{line}");
    }
}
