//! The arrows between bars: who enqueued what, what waited for what, and where data went.

use super::{Bar, Excerpt, Item, Lane};
use crate::base::span::Span;
use crate::base::table::{CallIndex, CommandIndex};
use crate::model::start_cause::StartCause;
use crate::trace::run::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LinkKind {
    /// From a call to the command that it queued.
    Enqueue,
    /// From a command to a command or call that waited for it.
    Order,
    /// Inferred: data went from one device to another.
    Data,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    pub kind: LinkKind,
    pub from: Item,
    pub to: Item,
    /// When the arrow leaves and arrives.
    pub span: Span,
}

impl Excerpt {
    pub fn links_into(&self, to: Item) -> Vec<Link> {
        let run = self.run();
        let mut sources: Vec<_> =
            self.links.data_sources.get(to).map(|from| (LinkKind::Data, from)).collect();
        let ordered = |command| (LinkKind::Order, Item::Command(command));
        match to {
            Item::Command(command) => {
                let call = run.commands[command].call;
                sources.push((LinkKind::Enqueue, Item::Call(call)));
                sources.extend(run.awaited_commands(call).map(ordered));
            }
            Item::Call(call) => match run.site(call).role {
                Role::Enqueue(_) => {}
                Role::Finish(_) => sources.extend(self.last_finished(call).map(ordered)),
                _ => sources.extend(run.awaited_commands(call).map(ordered)),
            },
            Item::Inferred(_) | Item::Stuck(_) => {}
        }
        sources.into_iter().filter_map(|(kind, from)| self.link(kind, from, to)).collect()
    }

    pub fn links_from(&self, from: Item) -> Vec<Link> {
        let run = self.run();
        let mut targets = Vec::new();
        match from {
            Item::Call(call) => {
                let enqueued = run.command_of(call).map(Item::Command);
                targets.extend(enqueued.map(|command| (LinkKind::Enqueue, command)));
            }
            Item::Command(command) => {
                for call in self.links.waiters.get(command) {
                    let waiter = run.command_of(call).map_or(Item::Call(call), Item::Command);
                    targets.push((LinkKind::Order, waiter));
                }
            }
            Item::Inferred(_) | Item::Stuck(_) => {}
        }
        targets.extend(self.links.data_targets.get(from).map(|to| (LinkKind::Data, to)));
        targets.into_iter().filter_map(|(kind, to)| self.link(kind, from, to)).collect()
    }

    /// The last thing that `item` had to wait for.
    pub fn dependency(&self, item: Item) -> Option<Item> {
        let run = self.run();
        if let Item::Command(command) = item {
            let enqueue = Item::Call(run.commands[command].call);
            return Some(match self.analysis.start_cause(command) {
                StartCause::UserEvent(call) => Item::Call(call),
                cause => cause.command().map_or(enqueue, Item::Command),
            });
        }
        if let Item::Call(call) = item
            && run.blocks(call)
            && let Some(command) = run.command_of(call)
        {
            return Some(Item::Command(command));
        }
        let latest = self.links_into(item).into_iter().max_by_key(|link| link.span.start_ns);
        latest.map(|link| link.from)
    }

    /// The last command of its queue to end while a `clFinish` waited.
    fn last_finished(&self, call: CallIndex) -> Option<CommandIndex> {
        let Role::Finish(queue) = self.run().site(call).role else { return None };
        let waiting = self.run().calls[call].span();
        let rows = self.timeline.rows(Lane::Queue(queue)).iter().filter_map(|row| row.exact());
        let lasts = rows.filter_map(|row| {
            row.within(waiting).iter().rfind(|bar| bar.span.end_ns <= waiting.end_ns)
        });
        lasts.max_by_key(|bar| bar.span.end_ns)?.item()?.command()
    }

    fn link(&self, kind: LinkKind, from: Item, to: Item) -> Option<Link> {
        let (_, Bar { span: source, .. }) = self.place(from)?;
        let (_, Bar { span: target, .. }) = self.place(to)?;
        let is_wait = matches!(to, Item::Call(call) if self.run().blocks(call));
        let arrives_ns = if is_wait { target.end_ns } else { target.start_ns };
        let leaves_ns = arrives_ns.clamp(source.start_ns, source.end_ns);
        Some(Link { kind, from, to, span: Span::new(leaves_ns, arrives_ns) })
    }
}
