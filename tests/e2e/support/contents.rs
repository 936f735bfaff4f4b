//! What a trace holds, as it was recorded and before any analysis.

use std::collections::HashMap;
use std::path::Path;

use clscope_format::*;

pub struct Recorded {
    pub function: String,
    pub site: CallSite,
    pub events: Vec<EventId>,
    pub end_ns: u64,
}

#[derive(Debug)]
pub struct Enqueued {
    pub id: EventId,
    pub command: Command,
    pub arguments: Vec<Argument>,
    pub waits_for: Vec<EventId>,
    pub completion: Option<Completion>,
}

/// Calls and commands come thread by thread, each thread's in order.
#[derive(Default)]
pub struct Contents {
    pub facts: Vec<Fact>,
    pub calls: Vec<Recorded>,
    pub commands: Vec<Enqueued>,
}

struct Declared<'a> {
    roles: Vec<DeclaredRoles>,
    facts: &'a [Fact],
}

impl Declarations for Declared<'_> {
    fn roles(&self, kernel: ObjectId) -> Option<&[Role]> {
        Some(&self.roles.iter().find(|declared| declared.kernel == kernel)?.roles)
    }

    fn commands(&self, id: ObjectId) -> Option<&[Command]> {
        self.facts.iter().rev().find_map(|fact| match fact {
            Fact::CommandBuffer(buffer) if buffer.id == id => Some(&*buffer.commands),
            _ => None,
        })
    }
}

impl Contents {
    pub fn read(path: &Path) -> Self {
        let (reader, mut contents) = (Reader::open(path).unwrap(), Self::default());
        let chunks = |kind| reader.chunks().iter().filter(move |chunk| chunk.kind == kind);
        contents.facts.extend(chunks(ChunkKind::FACTS).flat_map(|c| reader.facts(c).unwrap()));
        let mut completions = HashMap::new();
        for chunk in chunks(ChunkKind::COMPLETIONS) {
            for completion in reader.completions(chunk).unwrap() {
                let earlier = completions.insert((chunk.process, completion.event), completion);
                assert_eq!(earlier, None, "a command ended twice");
            }
        }
        let names =
            contents.all(|fact| if let Fact::Functions(names) = fact { Some(names) } else { None });
        let names = names.first().map(|names| names.to_vec()).unwrap_or_default();
        let mut call_chunks: Vec<_> = chunks(ChunkKind::CALLS).collect();
        call_chunks.sort_by_key(|chunk| (chunk.process, chunk.thread));
        for chunk in call_chunks {
            let (mut table, mut ordinals) = (reader.calls(chunk).unwrap(), chunk.first_command..);
            let roles = reader.evidence(chunk.process, ..).map(|record| record.unwrap().evidence);
            table.apply_roles(&Declared { roles: roles.collect(), facts: &contents.facts });
            for row in &table.rows {
                let (site, events) = (table.sites[row.site as usize].clone(), table.events_of(row));
                if let Detail::Enqueue(command) = site.detail.clone() {
                    let id = EventId::command(chunk.thread, ordinals.next().unwrap());
                    let arguments = table.arguments[row.arguments as usize].clone();
                    let (waits_for, completion) =
                        (events.to_vec(), completions.remove(&(chunk.process, id)));
                    contents.commands.push(Enqueued {
                        id,
                        command,
                        arguments,
                        waits_for,
                        completion,
                    });
                }
                let function = names[usize::from(site.function)].clone();
                contents.calls.push(Recorded {
                    function,
                    site,
                    events: events.to_vec(),
                    end_ns: row.end_ns,
                });
            }
        }
        contents
    }

    pub fn all<'a, T>(&'a self, pick: impl FnMut(&'a Fact) -> Option<T>) -> Vec<T> {
        self.facts.iter().filter_map(pick).collect()
    }

    pub fn calls_of(&self, function: &str) -> Vec<&Recorded> {
        self.calls.iter().filter(|call| call.function == function).collect()
    }

    pub fn kinds_and_bytes(&self) -> Vec<(CommandKind, Option<u64>)> {
        self.commands.iter().map(|each| (each.command.kind, each.command.bytes)).collect()
    }

    /// How many commands there are, and how many of them have timestamps.
    pub fn counts(&self) -> (usize, usize) {
        (self.commands.len(), self.commands.iter().filter(|each| each.is_timed()).count())
    }
}

impl Enqueued {
    pub fn is_timed(&self) -> bool {
        let stamps = self.completion.map(|completion| completion.stamps);
        matches!(stamps, Some(Stamps::Read([.., end])) if end > 0)
    }
}
