//! The assets of the page, which are embedded in the binary.

const HTML: &str = include_str!("page/index.html");
const STYLE: &str = concat!(
    include_str!("page/base.css"),
    include_str!("page/layout.css"),
    include_str!("page/module-view.css"),
    include_str!("page/source.css"),
    include_str!("page/environment.css"),
    include_str!("page/event-log.css"),
    include_str!("page/responsive.css"),
);
/// Replaced with the style sheet and the scripts.
const HEAD_PLACEHOLDER: &str = "<!-- head -->";

macro_rules! include_scripts {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

const SCRIPTS: &[(&str, &str)] = include_scripts![
    "main.js",
    "agent-list.js",
    "archive.js",
    "query-box.js",
    "dom.js",
    "highlight.js",
    "event-log.js",
    "sequence-diagram.js",
    "module-view.js",
    "server.js",
    "session.js",
    "source.js",
    "timeline.js",
    "environment.js"
];

/// Makes the browser reject any conversion of a string to markup.
const TRUSTED_TYPES_POLICY: &str = "require-trusted-types-for 'script'; trusted-types 'none'";

/// Returns the Content Security Policy of the served page.
pub(super) fn build_security_policy() -> String {
    format!(
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
         img-src data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'; {TRUSTED_TYPES_POLICY}"
    )
}

/// Returns the media type and text of the asset `name`. The HTML page has the empty name.
pub(super) fn get_asset(name: &str) -> Option<(&'static str, String)> {
    let head =
        r#"<link rel="stylesheet" href="style.css"><script type="module" src="main.js"></script>"#;
    Some(match name {
        "" => ("text/html; charset=utf-8", HTML.replace(HEAD_PLACEHOLDER, head)),
        "style.css" => ("text/css; charset=utf-8", STYLE.into()),
        _ => (
            "text/javascript; charset=utf-8",
            SCRIPTS.iter().find(|script| script.0 == name)?.1.into(),
        ),
    })
}

/// Returns a self-contained page that embeds the JSON text `archive` and loads no resources.
pub(super) fn render_standalone_page(archive: &str) -> String {
    // A module at a `data:` URL cannot resolve relative imports, so an import map names them.
    let imports = SCRIPTS.iter().map(|(name, text)| {
        let text = text.replace("\"./", "\"page/");
        let encoded: String = url::form_urlencoded::byte_serialize(text.as_bytes()).collect();
        let data_url =
            format!("data:text/javascript;charset=utf-8,{}", encoded.replace('+', "%20"));
        (format!("page/{name}"), data_url.into())
    });
    let map = serde_json::json!({"imports": serde_json::Map::from_iter(imports)});
    let head = format!(
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; \
         script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data:; {TRUSTED_TYPES_POLICY}\">
<style>{STYLE}</style>
<script type=\"importmap\">{map}</script>
<script type=\"application/json\" id=\"archive\">{}</script>
<script type=\"module\">import \"page/main.js\";</script>",
        archive.replace('<', "\\u003c")
    );
    HTML.replace(HEAD_PLACEHOLDER, &head)
}
