//! Encodings, line endings and other file variations change no result, or get a specific error.

use std::fs;

use crate::support::{TempProject, build_command};

const FILES: [(&str, &str); 6] = [
    (
        "Équipe 1.mas",
        "<apaplmas>\n  <agent name=\"zoë\" file=\"mon agent.2apl\">\n    <beliefs file=\"世界.pl\"/>\n  </agent>\n</apaplmas>\n",
    ),
    ("mon agent.2apl", "include: more\nplans:\n  B(city(C)); greet(C) // salut à tous\n"),
    ("more.2apl", "pcrules:\n  greet(C) <- true | print(C)\n"),
    ("世界.pl", "% Города\ncity('Zürich').\n"),
    ("mon cycle.toml", "[[step]]\n  do = \"execute\"\n"),
    (
        "Équipe 1.test.toml",
        "format = 1\n[[test]]\n  name = \"ça va\"\n  finally = \"city('Zürich')\"\n",
    ),
];

/// Returns `text` in UTF-16 with a byte-order mark.
fn encode_utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
}

type Encoder = fn(&str) -> Vec<u8>;

const ENCODERS: [Encoder; 6] = [
    |text| text.into(),
    |text| format!("\u{feff}{text}").into(),
    |text| text.replace('\n', "\r\n").into(),
    |text| text.trim_end().into(),
    |text| encode_utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
    |text| encode_utf16(text, u16::to_be_bytes),
];

fn assert_project_runs(files: [(String, Vec<u8>); 6]) {
    let project = TempProject::with_files(&[]);
    files.iter().for_each(|(path, bytes)| fs::write(project.get_path().join(path), bytes).unwrap());
    let run = project.run_duapl(&["run", &files[0].0, "--cycle", &files[4].0]);
    assert_eq!(run.stdout, "[zoë] Zürich\n", "{run:?}");
    let test = project.run_duapl(&["test"]);
    assert!(test.status == 0 && test.stdout.contains("1 passed"), "{test:?}");
}

#[test]
fn encoding_and_line_endings_do_not_change_the_result() {
    for encode in ENCODERS {
        assert_project_runs(FILES.map(|(path, text)| (path.into(), encode(text))));
    }
}

#[test]
fn extensions_ignore_letter_case() {
    assert_project_runs(FILES.map(|(path, text)| {
        let (stem, extension) = path.split_once('.').unwrap();
        (format!("{stem}.{}", extension.to_uppercase()), text.into())
    }));
}

#[test]
fn unicode_spaces_are_white_space() {
    for space in ["\t", "\u{a0}", "\u{2003}", "\u{202f}", "\u{3000}", "\u{200b}"] {
        assert_project_runs(FILES.map(|(path, text)| {
            let text = text.replace("  ", space).replace(" file", &format!("{space}file"));
            let text = text.replace(" = ", &format!("{space}={space}"));
            (path.into(), text.replace(").\n", &format!(").{space}\n")).into())
        }));
    }
}

#[test]
fn unicode_spaces_in_quotes_are_kept() {
    let test = "format\u{a0}= 1 # it's\n[[test]]\nname = 'x'\nfinally = '''\nname('a\u{a0}b')\n'''";
    let project = TempProject::with_files(&[
        ("a.2apl", "beliefs: name('a\\xa0\\b')."),
        ("a.test.toml", test),
    ]);
    let result = project.run_duapl(&["test"]);
    assert!(result.status == 0 && result.stdout.contains("1 passed"), "{result:?}");
}

#[test]
fn invalid_bytes_in_comments_are_ignored() {
    assert_project_runs(FILES.map(|(path, text)| {
        let comment: &[u8] = match path.rsplit('.').next() {
            Some("mas") => b"<!-- l\x92\xe9quipe -->\n",
            Some("toml") => b"# l\x92\xe9quipe\n",
            _ => b"% l\x92\xe9quipe\n/* \xe9 */ // \xe9\n",
        };
        (path.into(), [comment, text.as_bytes()].concat())
    }));
}

#[test]
fn xml_is_decoded_with_its_declared_encoding() {
    let text = "<?xml version='1.0' encoding='ISO-8859-1'?><apaplmas><agent name='zoë' file='a'/></apaplmas>";
    let project = TempProject::with_files(&[("a.2apl", "plans: print(a)")]);
    for bytes in [text.chars().map(|character| character as u8).collect(), Vec::from(text)] {
        fs::write(project.get_path().join("a.mas"), bytes).unwrap();
        assert_eq!(project.run_duapl(&["run", "a.mas"]).stdout, "[zoë] a\n");
    }
}

#[test]
fn confusable_characters_and_invalid_bytes_are_reported() {
    for (path, text) in FILES {
        let anchors = ["name=", "B(", "greet", "city(", "do = ", "name = "];
        let anchor = anchors.into_iter().find(|anchor| text.contains(anchor)).unwrap();
        let (before, after) = text.split_at(text.find(anchor).unwrap() + anchor.len());
        for (inserted, cause) in [
            ("“".as_bytes(), "a typographic quote"),
            (b"\xe9", "is not UTF-8"),
            (b"'\xe9'", "is not UTF-8"),
        ] {
            let project = TempProject::with_files(&FILES);
            let bytes = [before.as_bytes(), inserted, after.as_bytes()].concat();
            fs::write(project.get_path().join(path), bytes).unwrap();
            let result = project.run_duapl(&["test", "--cycle", FILES[4].0]);
            assert!(result.status == 2 && result.stdout.contains(cause), "{path}: {result:?}");
        }
    }
}

#[test]
fn environment_files_edit_scripts_traces_and_stdin_are_decoded() {
    let mas = r#"<apaplmas>
        <environment name="cave" file="WumpusEnv.jar"><parameter key="world" value="cave.txt"/></environment>
        <agent name="a" file="a"/>
    </apaplmas>"#;
    // In UTF-16, U+010A and U+0A05 each have a byte that is a line feed.
    let program = "plans: skip; @cave(perceive(), P); @cave(getWorldSize(), S); +seen(P, S, 'Ċਅ')";
    let project = TempProject::with_files(&[("a.mas", mas), ("a.2apl", program)]);
    let write_file = |path: &str, bytes| fs::write(project.get_path().join(path), bytes).unwrap();
    let expected = "seen([no,yes,no,no],size(3,2),'Ċਅ')";
    for encode in ENCODERS {
        write_file("cave.txt", encode("dimensions\u{a0}3 2\nagent 1 1 0\n"));
        write_file("edits.pl", encode("at(1, cave, add(gold, 1, 1)).\n"));
        let run =
            project.run_duapl(&["run", "a.mas", "--edits", "edits.pl", "--trace", "run.jsonl"]);
        assert_eq!(run.status, 0, "{run:?}");
        write_file("saved.jsonl", encode(&project.read_file("run.jsonl")));
        let replay = project.run_duapl(&["replay", "saved.jsonl"]);
        assert!(replay.stdout.contains(expected) && replay.stderr.is_empty(), "{replay:?}");

        write_file("input.txt", encode("X = 'Ċਅ'.\nY is 7 // 2\n"));
        let input = fs::File::open(project.get_path().join("input.txt")).unwrap();
        let output = build_command(project.get_path(), &["repl"]).stdin(input).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), "X = 'Ċਅ'\nY = 3\n");
    }
}

#[test]
fn a_lone_dot_or_bar_is_an_atom() {
    let project = TempProject::with_files(&[("a.pl", "stop_sign(.). stop_sign([., |, !]).")]);
    let result = project.run_duapl(&["query", "a.pl", "stop_sign('.'), stop_sign(['.', '|', !])"]);
    assert_eq!(result.stdout, "true\n", "{result:?}");
}

#[test]
fn dynamic_declares_a_predicate_named_like_an_unavailable_built_in() {
    let project =
        TempProject::with_files(&[("a.pl", ":- dynamic p/1, open/3.\n:- dynamic([shell/1]).")]);
    let result = project.run_duapl(&["query", "a.pl", "\\+ open(f, read, _), \\+ shell(x)"]);
    assert_eq!(result.stdout, "true\n", "{result:?}");
}

#[test]
fn xml_names_ignore_letter_case() {
    let mas = "<APAPLMAS><Agent Name='w' FILE='a' Count='2'><Beliefs File='b'/></Agent></APAPLMAS>";
    let program = "plans: B(p(X)); print(X)";
    let project =
        TempProject::with_files(&[("a.mas", mas), ("a.2apl", program), ("b.pl", "p(1).")]);
    assert_eq!(project.run_duapl(&["run", "a.mas"]).stdout, "[w1] 1\n[w2] 1\n");
}

#[test]
fn unknown_xml_is_reported() {
    let wrap_in_agent = |xml| format!("<agent name='b' file='a'>{xml}</agent>");
    let wrap_in_environment =
        |xml| format!("<environment name='e' file='basic.jar'>{xml}</environment>");
    for (xml, status, message) in [
        (wrap_in_agent("<belief file='b'/>"), 2, "did you mean `<beliefs>`?"),
        (wrap_in_agent("<beliefbase file='b'/>"), 2, "did you mean `<beliefs>`?"),
        (
            wrap_in_agent("<agent name='c' file='a'/>"),
            2,
            "`<agent>` belongs directly in `<apaplmas>`",
        ),
        (wrap_in_environment("<param key='a'/>"), 2, "did you mean `<parameter>`?"),
        (wrap_in_environment("<parameter key='a'>8</parameter>"), 2, "cannot contain text"),
        (wrap_in_environment("<parameter key='a' val='8'/>"), 2, "did you mean `value`?"),
        (wrap_in_environment("<parameter key='' value='8'/>"), 2, "needs a `key`"),
        ("<agnet name='b' file='a'/>".into(), 2, "did you mean `<agent>`?"),
        ("<beliefs file='b'/>".into(), 2, "`<beliefs>` belongs directly in `<agent>`"),
        ("<team><agent name='b' file='a'/></team>".into(), 2, "belongs directly in"),
        ("<agent name='b' file='a' cuont='2'/>".into(), 2, "did you mean `count`?"),
        ("<agent name='b' file='a' File='c'/>".into(), 2, "has `file` twice"),
        ("<author>Ada</author>".into(), 0, "warning[unknown-element]"),
        ("<agent name='b' file='a' colour='red'/>".into(), 0, "warning[unknown-attribute]"),
        ("agent name='b' file='a'/>".into(), 0, "cannot contain text, so this is ignored"),
    ] {
        let mas = format!("<apaplmas><agent name='a' file='a'/>{xml}</apaplmas>");
        let project = TempProject::with_files(&[("a.mas", &mas), ("a.2apl", "plans: skip")]);
        let result = project.run_duapl(&["check", "a.mas"]);
        let output = format!("{}{}", result.stdout, result.stderr);
        assert!(result.status == status && output.contains(message), "{xml}: {result:?}");
    }
}

#[test]
fn macos_archive_metadata_is_ignored() {
    let project = TempProject::with_files(&[
        ("a.2apl", "plans: skip"),
        ("__MACOSX/._a.2apl", "\0\u{5}\u{16}"),
    ]);
    assert_eq!(project.run_duapl(&["check", "."]).status, 0);
}
