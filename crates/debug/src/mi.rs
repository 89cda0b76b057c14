//! The lines of gdb's machine interface.

/// The program's own data may nest deeply, but no record that is read here does.
const MAX_DEPTH: usize = 32;

/// One line from gdb.
#[derive(Debug, PartialEq)]
pub enum Record {
    /// What gdb would have shown at its own prompt.
    Console(String),
    /// A warning, or the text of an error.
    Log(String),
    /// How a command has ended: its token, `done`, `error` or `running`, and the rest.
    Result(Option<u32>, String, Value),
    /// What has happened, such as `stopped`, and the rest.
    Event(String, Value),
    Prompt,
}

/// A string, or a tuple or a list. The items of a list may have no names.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Text(String),
    Items(Vec<(String, Value)>),
}

impl Value {
    pub fn items(&self) -> impl Iterator<Item = &Value> {
        self.named_items().iter().map(|(_, value)| value)
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.named_items().iter().find(|(its, _)| its == name).map(|(_, value)| value)
    }

    /// The string of this name, or an empty one.
    pub fn text(&self, name: &str) -> &str {
        self.get(name).map_or("", Value::as_text)
    }

    pub fn as_text(&self) -> &str {
        if let Value::Text(text) = self { text } else { "" }
    }

    fn named_items(&self) -> &[(String, Value)] {
        if let Value::Items(items) = self { items } else { &[] }
    }
}

/// A line that is no record counts as console text, since `shell` writes such lines.
pub fn parse(line: &[u8]) -> Record {
    let plain = || Record::Console(String::from_utf8_lossy(line).into_owned() + "\n");
    record(line.trim_ascii_end()).unwrap_or_else(plain)
}

/// `text` as a string of the interface.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

/// The line that runs a command of gdb's own prompt.
pub fn console(command: &str) -> String {
    format!("-interpreter-exec console {}\n", quoted(command))
}

fn record(line: &[u8]) -> Option<Record> {
    let (token, rest) = line.split_at(line.iter().take_while(|it| it.is_ascii_digit()).count());
    let token = str::from_utf8(token).ok()?.parse().ok();
    let (&sign, mut rest) = rest.split_first()?;
    let record = match sign {
        b'(' if line == b"(gdb)" => return Some(Record::Prompt),
        b'~' | b'@' => Record::Console(string(&mut rest)?),
        b'&' => Record::Log(string(&mut rest)?),
        b'^' | b'*' | b'=' | b'+' => {
            let class = Some(name(&mut rest)).filter(|class| !class.is_empty())?;
            let values = if skip(&mut rest, b',') { items(&mut rest, 0)? } else { Vec::new() };
            match sign {
                b'^' => Record::Result(token, class, Value::Items(values)),
                _ => Record::Event(class, Value::Items(values)),
            }
        }
        _ => return None,
    };
    rest.is_empty().then_some(record)
}

fn skip(rest: &mut &[u8], byte: u8) -> bool {
    rest.strip_prefix(&[byte]).map(|after| *rest = after).is_some()
}

fn name(rest: &mut &[u8]) -> String {
    let length = rest.iter().take_while(|it| it.is_ascii_alphanumeric() || b"-_".contains(it));
    let (name, after) = rest.split_at(length.count());
    *rest = after;
    String::from_utf8_lossy(name).into_owned()
}

fn items(rest: &mut &[u8], depth: usize) -> Option<Vec<(String, Value)>> {
    let mut items = Vec::new();
    loop {
        let name = name(rest);
        skip(rest, b'=');
        items.push((name, value(rest, depth)?));
        if !skip(rest, b',') {
            return Some(items);
        }
    }
}

fn value(rest: &mut &[u8], depth: usize) -> Option<Value> {
    let close = match rest.first().filter(|_| depth < MAX_DEPTH)? {
        b'{' => b'}',
        b'[' => b']',
        _ => return string(rest).map(Value::Text),
    };
    *rest = &rest[1..];
    let items = if rest.first() == Some(&close) { Vec::new() } else { items(rest, depth + 1)? };
    skip(rest, close).then_some(Value::Items(items))
}

fn string(rest: &mut &[u8]) -> Option<String> {
    skip(rest, b'"').then_some(())?;
    let mut bytes = Vec::new();
    loop {
        let byte = match *rest.split_off_first()? {
            b'"' => return Some(String::from_utf8_lossy(&bytes).into_owned()),
            b'\\' => match *rest.split_off_first()? {
                b'n' => b'\n',
                b't' => b'\t',
                b'r' => b'\r',
                b'e' => 0x1b,
                first @ b'0'..=b'3' => {
                    let digits = [&[first], rest.split_off(..2)?].concat();
                    u8::from_str_radix(str::from_utf8(&digits).ok()?, 8).ok()?
                }
                other => other,
            },
            byte => byte,
        };
        bytes.push(byte);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_of_named_tuples_and_escaped_bytes_are_read() {
        let line = br#"7^done,stack=[frame={func="f",args=[]},frame={file="d\303\251j\303\240 \"vu\".c"}]"#;
        let Record::Result(Some(7), class, value) = parse(line) else { panic!() };
        let frames = Vec::from_iter(value.get("stack").unwrap().items());
        assert_eq!((class.as_str(), frames[0].text("func")), ("done", "f"));
        assert_eq!(frames[1].text("file"), "déjà \"vu\".c");
    }

    #[test]
    fn what_is_no_record_is_shown_as_it_came() {
        let deep = format!("^done,a={}", "[".repeat(100_000));
        for line in ["total 12", "== results ==", "* a point", "~\"open", "", &deep] {
            assert_eq!(parse(line.as_bytes()), Record::Console(format!("{line}\n")));
        }
    }

    #[test]
    fn a_command_stays_one_string() {
        let text = "printf \"a\\n\"\n-gdb-exit";
        assert_eq!(parse(format!("~{}", quoted(text)).as_bytes()), Record::Console(text.into()));
        assert_eq!(console(text).lines().count(), 1);
    }
}
