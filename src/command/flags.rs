//! The flags of `deciban apply`, which are settings by another spelling.

use clap::{Arg, ArgAction, ArgMatches};
use deciban::schemars::{Schema, schema_for};
use deciban::{Error, OperatorType, Problems, Registry, Role, Settings, Shape, Value};
use deciban_core::compile::{OperatorSettings, SinkSettings, SourceSettings};

/// Settings that `apply` fills in itself.
const IMPLIED: [&str; 3] = ["type", "input", "path"];

/// One setting as a flag.
pub struct Flag<'a> {
    /// Without its leading dashes.
    pub long: String,
    pub role: Role,
    pub setting: &'a str,
    heading: &'static str,
    help: &'a str,
    shape: Shape<'a>,
}

/// The schemas that give `operator` its flags, each with the node that it sets and its heading in the help.
pub fn schemas(registry: &Registry, operator: &OperatorType) -> Vec<(Role, &'static str, Schema)> {
    let transports = registry.sources().iter().filter(|source| ["file", "stdin"].contains(&source.about.name));
    let input = transports.map(|it| it.schema).chain(registry.input_formats().iter().map(|it| it.schema));
    let output = registry.output_formats().iter().map(|it| (it.schema)());
    let mut schemas = vec![(Role::Operator, "Operator", (operator.schema)())];
    schemas.push((Role::Source, "Input", schema_for!(SourceSettings)));
    schemas.extend(input.map(|schema| (Role::Source, "Input", schema())));
    schemas.push((Role::Operator, "Any operator", schema_for!(OperatorSettings)));
    schemas.extend([schema_for!(SinkSettings)].into_iter().chain(output).map(|schema| (Role::Sink, "Output", schema)));
    schemas
}

/// A flag for each setting. One whose name is `reserved`, or taken by another node's, gets a prefix.
pub fn flags<'a>(schemas: &'a [(Role, &'static str, Schema)], reserved: &[&str]) -> Vec<Flag<'a>> {
    let mut flags: Vec<Flag<'a>> = Vec::new();
    for &(role, heading, ref schema) in schemas {
        for (setting, property) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
            // The operator inherits the source's key.
            let has_flag = flags.iter().any(|flag| flag.setting == setting && (flag.role == role || setting == "key"));
            if has_flag || IMPLIED.contains(&setting.as_str()) {
                continue;
            }
            let name = setting.replace('_', "-");
            let is_taken = reserved.contains(&name.as_str()) || flags.iter().any(|flag| flag.long == name);
            let long = match role {
                Role::Sink if setting == "format" => "to".into(),
                Role::Sink if is_taken => format!("to-{name}"),
                Role::Source if is_taken => format!("input-{name}"),
                Role::Operator if is_taken => format!("operator-{name}"),
                _ => name,
            };
            let help = property["description"].as_str().unwrap_or_default();
            flags.push(Flag { long, role, setting, heading, help, shape: Shape::of([schema]).member(setting) });
        }
    }
    flags
}

/// The schema of a study's options, as [`flags`] takes it.
pub fn study_schemas(options: Schema) -> [(Role, &'static str, Schema); 1] {
    [(Role::Operator, "For this type of operator", options)]
}

/// The options of a study that were given as `flags`.
pub fn study_options(flags: &[Flag<'_>], matches: &ArgMatches) -> Result<Settings, Problems> {
    let (mut options, mut problems) = (Settings::new(), Problems::default());
    for flag in flags {
        match flag.value(matches) {
            Ok(value) => options.extend(value.map(|value| (flag.setting.into(), value))),
            Err(message) => problems.add(&format!("--{}", flag.long), message),
        }
    }
    problems.check().map(|()| options)
}

/// `error`, with the options of a study spelt as its `flags`.
pub fn in_study_flags(mut error: Error, flags: &[Flag<'_>]) -> Error {
    if let Error::Pipeline(faults) = &mut error {
        for problem in faults.iter_mut().map(|fault| &mut fault.problem) {
            problem.message = Spelling::of(flags).reword(&problem.message);
            if let Some(flag) = flags.iter().find(|flag| problem.path.first().is_some_and(|it| it == flag.setting)) {
                problem.path[0] = format!("--{}", flag.long);
            }
        }
    }
    error
}

impl Flag<'_> {
    /// Its definition for the parser.
    pub fn arg(&self) -> Arg {
        let arg = Arg::new(&self.long).long(&self.long).help_heading(self.heading).help(self.help.replace('\n', " "));
        if self.shape.allows("boolean") && !self.shape.allows("string") && !self.shape.allows_number() {
            return arg.value_name("BOOL").num_args(0..=1).require_equals(true).default_missing_value("true");
        }
        let can_repeat = self.shape.allows("array") || self.shape.allows("object");
        let not_a_flag =
            |text: &str| if text.starts_with("--") { Err("its value is missing") } else { Ok(text.to_string()) };
        let action = if can_repeat { ArgAction::Append } else { ArgAction::Set };
        arg.value_name("VALUE").allow_hyphen_values(true).value_parser(not_a_flag).action(action)
    }

    /// The setting, if the flag was given. Repeats make one table of tables, and otherwise one list.
    pub fn value(&self, matches: &ArgMatches) -> Result<Option<Value>, String> {
        let texts = matches.get_many::<String>(&self.long).into_iter().flatten();
        let mut values = texts.map(|text| self.shape.read(text)).collect::<Result<Vec<_>, _>>()?;
        let has_tables = values.iter().all(Value::is_object);
        Ok(if has_tables && self.shape.allows("object") && values.len() > 1 {
            Some(values.iter().filter_map(Value::as_object).flat_map(Settings::clone).collect::<Settings>().into())
        } else if values.len() > 1 || (has_tables && !values.is_empty() && !self.shape.allows("object")) {
            Some(values.into_iter().flat_map(|it| if let Value::Array(list) = it { list } else { vec![it] }).collect())
        } else {
            values.pop()
        })
    }
}

/// How messages spell settings: by default as a pipeline file does.
#[derive(Clone, Default)]
pub struct Spelling {
    /// Each setting, and its flag.
    flags: Vec<(String, String)>,
}

impl Spelling {
    /// As these flags.
    pub fn of(flags: &[Flag<'_>]) -> Self {
        Self { flags: flags.iter().map(|flag| (flag.setting.into(), flag.long.clone())).collect() }
    }

    /// How to get every rejected record.
    pub fn to_see_rejected(&self) -> &'static str {
        if self.flags.is_empty() { "add a sink with `input = \"rejected\"`" } else { "use `--emit rejected`" }
    }

    /// `message`, with the settings that it mentions spelt in this way.
    pub fn reword(&self, message: &str) -> String {
        if self.flags.is_empty() {
            return message.into();
        }
        let mut pieces: Vec<String> = message.replace(" on the source", "").split('`').map(String::from).collect();
        for index in (1..pieces.len()).step_by(2) {
            let (setting, value) = pieces[index].split_once(" = ").unwrap_or((&pieces[index], "true"));
            let is_other_name =
                ["field ", "column ", "choice ", "mean "].iter().any(|it| pieces[index - 1].ends_with(it));
            if let Some((_, long)) = self.flags.iter().find(|(known, _)| known == setting && !is_other_name) {
                pieces[index] = match value {
                    "true" => format!("--{long}"),
                    "false" => format!("--{long}=false"),
                    _ if value.starts_with(['{', '[']) => format!("--{long} '{value}'"),
                    _ => format!("--{long} {value}"),
                };
            }
        }
        pieces.join("`")
    }

    /// As [`Spelling::reword`], for the remedy alone. The cause before it is about fields and their values.
    pub fn reword_remedy(&self, reason: &str) -> String {
        match reason.rsplit_once("; set `") {
            Some((cause, remedy)) => format!("{cause}{}", self.reword(&format!("; set `{remedy}"))),
            None => reason.into(),
        }
    }
}
