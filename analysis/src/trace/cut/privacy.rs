//! Keeps what older recorders stored unasked out of an exported trace.

use clscope_format::privacy::{BuildOptions, CommandLine, Key};
use clscope_format::{
    Argument, BuildInputs, EncodedEvidence, Evidence, Fact, Given, Refusal, codec,
};

pub(super) fn conceal_fact(key: Key, fact: &mut Fact) {
    match fact {
        Fact::Process(process) => {
            process.command_line = CommandLine::new(&process.command_line).without_arguments();
        }
        Fact::Build(build) => {
            let options = BuildOptions::new(&build.options);
            build.log = build.log.as_ref().map(|log| options.concealed_log(log));
            build.options = options.concealed(|_, value| key.hash_as_text(value));
        }
        _ => {}
    }
}

/// The hashes of older recorders have no key, so they are hashed again.
pub(super) fn conceal_arguments(key: Key, arguments: &mut [Argument]) {
    for argument in arguments {
        match argument {
            Argument::Value(value) => *argument = key.argument(value, Argument::MAX_PLAIN_BYTES),
            Argument::LongValue { hash, .. } => *hash = key.hash(&hash.to_le_bytes()),
            _ => {}
        }
    }
}

/// The new bytes of a record. `None` where it holds nothing to conceal.
pub(super) fn concealed_evidence(key: Key, record: &EncodedEvidence) -> Option<Vec<u8>> {
    match record.tag {
        Refusal::TAG => {
            let mut refusal: Refusal = codec::decode(record.bytes).ok()?;
            for given in &mut refusal.given {
                if let Given::Arguments(arguments) = given {
                    conceal_arguments(key, arguments);
                }
            }
            Some(codec::encode(&refusal))
        }
        BuildInputs::TAG => {
            let BuildInputs { hash } = codec::decode(record.bytes).ok()?;
            Some(codec::encode(&BuildInputs { hash: Some(key.hash(&hash?.to_le_bytes())) }))
        }
        _ => None,
    }
}
