//! The prompt.

use nutkin::BoxError;
use nutkin_sql::{SqlStatement, TableEnvironment};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use crate::display::Output;
use crate::session::{Session, explain};

pub fn run(tables: TableEnvironment, output: Output) -> Result<(), BoxError> {
    let (mut editor, history) =
        (DefaultEditor::new()?, std::env::home_dir().map(|it| it.join(".nutkin_history")));
    // Only now, or the editor would put its own handler of Ctrl-C in place of the session's.
    let mut session = Session::new(tables, output)?;
    // There is none at first, and the prompt works without.
    history.iter().for_each(|path| _ = editor.load_history(path));
    eprintln!("End a statement with `;`. Ctrl-C stops one, and Ctrl-D leaves.");
    let mut text = String::new();
    loop {
        match editor.readline(if text.is_empty() { "nutkin> " } else { "     .. " }) {
            Ok(line) => text.extend([&line, "\n"]),
            Err(ReadlineError::Interrupted) => text.clear(),
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
        if ["quit", "exit"]
            .iter()
            .any(|it| text.trim().trim_end_matches(';').eq_ignore_ascii_case(it))
        {
            return Ok(());
        }
        if SqlStatement::split(&text).is_ok_and(|all| all.iter().all(SqlStatement::is_terminated)) {
            editor.add_history_entry(text.trim())?;
            history.iter().for_each(|path| _ = editor.append_history(path));
            session
                .run(&text)
                .unwrap_or_else(|error| eprintln!("error: {}", explain(error, "", &text)));
            text.clear();
        }
    }
}
