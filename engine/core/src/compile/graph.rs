//! The shape of a pipeline: what each name refers to, and the order in which operators run.

use std::collections::HashMap;

use serde_json::Value;

use super::PipelineSettings;
use crate::config::{Names, Settings};
use crate::limits::NODES;
use crate::operator::{OperatorType, Port, Stage};
use crate::plan::Role;
use crate::problem::{Problems, suggest};

/// The port that every node's unusable records go to.
pub(super) const REJECTED: &str = "rejected";

const PORTS: [Port; 3] = [Port::Events, Port::Decisions, Port::Summary];

/// A node as the pipeline file gives it.
#[derive(Clone)]
pub(super) struct Entry<'a> {
    pub role: Role,
    pub name: &'a str,
    pub settings: &'a Settings,
    /// For one link of an operator's chain, its stage and whether another comes before it.
    pub stage: Option<(Stage, bool)>,
    /// Whether a later link has the operator's ports.
    pub is_inner: bool,
}

impl Entry<'_> {
    pub fn path(&self) -> [&str; 2] {
        [self.role.section(), self.name]
    }

    /// An inner link's is below the operator's, where no user's name can be.
    pub fn node_name(&self) -> String {
        match &self.stage {
            Some((stage, _)) if self.is_inner => format!("{}.{}", self.name, stage.name),
            _ => self.name.into(),
        }
    }

    pub fn type_name(&self) -> &str {
        self.settings.get("type").and_then(Value::as_str).unwrap_or_default()
    }

    pub fn inputs(&self) -> Vec<String> {
        let names = self.settings.get("input").and_then(|input| serde_json::from_value::<Names>(input.clone()).ok());
        names.unwrap_or_default().0
    }
}

/// What an `input` names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Link {
    /// A node, and its port if one is named.
    Node(usize, Option<Port>),
    Rejected,
}

/// The nodes: sources, then operators with each after its inputs, then sinks.
pub(super) struct Graph<'a> {
    pub entries: Vec<Entry<'a>>,
    by_name: HashMap<&'a str, usize>,
}

impl<'a> Graph<'a> {
    pub fn new(pipeline: &'a PipelineSettings, problems: &mut Problems) -> Self {
        let sections =
            [(Role::Source, &pipeline.sources), (Role::Operator, &pipeline.operators), (Role::Sink, &pipeline.sinks)];
        let mut entries = Vec::new();
        for (role, name, settings) in
            sections.iter().flat_map(|(role, all)| all.iter().map(|(name, it)| (*role, name, it)))
        {
            let mut refuse = |message: &str| problems.adopt(&[role.section(), name], Problems::of("", message));
            match settings.as_object() {
                _ if entries.len() == NODES => {
                    refuse(&format!("a pipeline may have at most {NODES} sources, operators and sinks"));
                    return Self::of(Vec::new());
                }
                None => refuse(&format!("expected a table, such as `[{}.NAME]`", role.section())),
                Some(_) if name.is_empty() || name.contains('.') => refuse("a name must not be empty or hold a dot"),
                Some(_) if role != Role::Sink && name == REJECTED => {
                    refuse("`rejected` is the name of a port; choose another")
                }
                Some(_) if role == Role::Operator && pipeline.sources.contains_key(name) => {
                    refuse("a source has this name too; rename one");
                }
                Some(settings) => entries.push(Entry { role, name, settings, stage: None, is_inner: false }),
            }
        }
        problems.require(!pipeline.sources.is_empty(), "sources", "a pipeline needs a source");
        Self::of(entries).in_running_order(problems)
    }

    /// Puts the links of each operator that is a chain in its place.
    pub fn with_chains(self, types: &[OperatorType]) -> Self {
        let mut entries = Vec::new();
        for entry in self.entries {
            let kind = types.iter().find(|kind| entry.role == Role::Operator && kind.about.name == entry.type_name());
            let stages = kind.map_or_else(Vec::new, |kind| kind.stages(entry.settings));
            let links = stages.len();
            let link = |(index, stage)| Entry { stage: Some((stage, index > 0)), is_inner: index + 1 < links, ..entry };
            entries.extend(stages.into_iter().enumerate().map(link));
            entries.extend((links == 0).then_some(entry));
        }
        Self::of(entries)
    }

    fn of(entries: Vec<Entry<'a>>) -> Self {
        let named = entries.iter().enumerate().filter(|(_, entry)| entry.role != Role::Sink && !entry.is_inner);
        Self { by_name: named.map(|(node, entry)| (entry.name, node)).collect(), entries }
    }

    /// What `input` names, or why nothing.
    pub fn link(&self, input: &str) -> Result<Link, String> {
        if input == REJECTED {
            return Ok(Link::Rejected);
        }
        let (name, port) = input.split_once('.').map_or((input, None), |(name, port)| (name, Some(port)));
        let Some(&node) = self.by_name.get(name) else {
            let known = self.entries.iter().filter(|entry| entry.role != Role::Sink).map(|entry| entry.name);
            return Err(format!(
                "no source or operator is called `{name}`; {}",
                suggest(name, known.chain([REJECTED]))
            ));
        };
        let find = |port| {
            let unknown = || format!("there is no port `{port}`; {}", suggest(port, PORTS.map(Port::name)));
            PORTS.into_iter().find(|known| known.name() == port).ok_or_else(unknown)
        };
        Ok(Link::Node(node, port.map(find).transpose()?))
    }

    /// Keeps the file's order as far as inputs allow. Operators that read `rejected` come as late as they
    /// can, so that they see the rejections of every node that does not depend on them. Sources and sinks
    /// never move: they are paired with their transports by position.
    fn in_running_order(self, problems: &mut Problems) -> Self {
        let links_of = |entry: &Entry<'_>| entry.inputs().iter().filter_map(|input| self.link(input).ok()).collect();
        let links: Vec<Vec<Link>> = self.entries.iter().map(links_of).collect();
        let (mut order, mut placed) = (Vec::new(), vec![false; links.len()]);
        while order.len() < links.len() {
            let unplaced = |link: &Link| {
                if let Link::Node(input, _) = *link { Some(input).filter(|&it| !placed[it]) } else { None }
            };
            let waits_for =
                |node: usize| links[node].iter().find_map(unplaced).filter(|_| self.entries[node].role != Role::Source);
            let rank = |&node: &usize| {
                let role = self.entries[node].role;
                (role as u8, waits_for(node).is_some(), role == Role::Operator && links[node].contains(&Link::Rejected))
            };
            let Some(mut next) = (0..links.len()).filter(|&node| !placed[node]).min_by_key(rank) else { break };
            let mut trail = Vec::new();
            while let Some(input) = waits_for(next) {
                trail.push(next);
                if let Some(start) = trail.iter().position(|&node| node == input) {
                    let names: Vec<&str> =
                        [input].iter().chain(trail[start..].iter().rev()).map(|&it| self.entries[it].name).collect();
                    let message = format!("these operators form a cycle: {}", names.join(" → "));
                    problems.adopt(&self.entries[next].path(), Problems::of("input", message));
                    break;
                }
                next = input;
            }
            placed[next] = true;
            order.push(next);
        }
        let mut entries: Vec<_> = self.entries.into_iter().map(Some).collect();
        Self::of(order.into_iter().filter_map(|node| entries[node].take()).collect())
    }
}
