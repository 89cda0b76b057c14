//! A page and its files, served apart or put into one.

use crate::{Request, Response};

/// The text of these files under `pages/`.
macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(include_str!(concat!("../pages/", $name))),*] };
}
pub(crate) use files;

const COMMON_SCRIPTS: &[&str] = files![
    "common/dom.js",
    "common/format.js",
    "common/api.js",
    "common/canvas.js",
    "common/frame.js"
];
const COMMON_STYLE: &str = include_str!("../pages/common/style.css");
const FRAME: &str = include_str!("../pages/common/frame.html");

/// In a single file there is nobody to call, and every script is our own.
const SINGLE_FILES_POLICY: &str = "<meta http-equiv=\"Content-Security-Policy\" \
    content=\"default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">";

/// What one page has beyond the common files.
pub struct Page {
    /// Modules, each after those that it uses as it starts. They become one, so their names must differ.
    pub(crate) scripts: &'static [&'static str],
    pub(crate) style: &'static str,
}

impl Page {
    /// The page itself, its script or its style, if the request is for one of those.
    pub fn file(&self, request: Request) -> Option<Response> {
        let links = "<link rel=\"stylesheet\" href=\"style.css\"><script type=\"module\" src=\"script.js\"></script>";
        match request.path {
            _ if request.is_post => None,
            "" => Some(Response::of("text/html; charset=utf-8", framed(links))),
            "script.js" => Some(Response::of("text/javascript; charset=utf-8", self.script())),
            "style.css" => {
                Some(Response::of("text/css; charset=utf-8", [COMMON_STYLE, self.style].concat()))
            }
            _ => None,
        }
    }

    /// All in one, with `json` in an element whose id is `data`.
    pub(crate) fn whole(&self, json: &str) -> String {
        // It can stand only within a string, where it could end the element.
        let (data, script, style) = (json.replace('<', "\\u003c"), self.script(), self.style);
        framed(&format!(
            "{SINGLE_FILES_POLICY}<style>{COMMON_STYLE}{style}</style>\
             <script type=\"application/json\" id=\"data\">{data}</script><script type=\"module\">{script}</script>"
        ))
    }

    /// The modules without their imports, which leaves them sharing one scope.
    fn script(&self) -> String {
        let (mut script, mut is_import) = (String::new(), false);
        for line in
            COMMON_SCRIPTS.iter().chain(self.scripts).flat_map(|text| text.split_inclusive('\n'))
        {
            is_import |= line.starts_with("import ");
            script += if is_import { "" } else { line.strip_prefix("export ").unwrap_or(line) };
            is_import &= !line.trim_end().ends_with(';');
        }
        script
    }
}

fn framed(head: &str) -> String {
    FRAME.replacen("</head>", &format!("{head}</head>"), 1)
}
