//! The lines of PVM's host file, which `pvm_addhosts` takes too.

/// What ssh is to be given. Of the options only `lo=` has a meaning here.
pub fn destination(line: &str) -> Option<String> {
    let mut words = line.split_whitespace();
    let name = words.next()?;
    let user = words.find_map(|word| word.strip_prefix("lo="));
    Some(user.map_or(name.to_owned(), |user| format!("{user}@{name}")))
}

/// The hosts that a file asks to be started. `*` gives options to the lines below it, and `&` marks a spare.
pub fn to_start(text: &str) -> Vec<String> {
    let (mut defaults, mut hosts) = ("", Vec::new());
    for line in text.trim_start_matches('\u{feff}').split(['\n', '\r']) {
        let line = line.split('#').next().unwrap_or_default().trim();
        match line.strip_prefix('*') {
            Some(options) => defaults = options,
            None if line.is_empty() || line.starts_with('&') => {}
            None => hosts.extend(destination(&format!("{line} {defaults}"))),
        }
    }
    hosts
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_host_file_gives_the_same_hosts_however_it_was_saved() {
        let clean = "# ours\na\n* lo=ann ep=bin\nb sp=2000\n&spare\nc lo=bob # his\n";
        for text in [
            clean.to_owned(),
            format!("\u{feff}{}", clean.replace('\n', " \r\n\r\n").replace(' ', "\t")),
        ] {
            assert_eq!(super::to_start(&text), ["a", "ann@b", "bob@c"]);
        }
    }
}
