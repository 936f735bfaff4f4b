//! One table's file. A table is a list of columns, each with its name and the way to its values.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use clscope_output::{Destination, Draft, Kind};
use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical, ZstdLevel};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

const ROW_GROUP_ROWS: usize = 1 << 18;
/// So many values stay in the processor's cache.
const BATCH_ROWS: usize = 2048;

type Fill<'a, Row> = Box<dyn Fn(&[Row], &mut SerializedColumnWriter) -> Result<()> + 'a>;

pub struct Column<'a, Row> {
    name: &'static str,
    physical: Physical,
    fill: Fill<'a, Row>,
}

/// `None` is a null.
fn column<'a, Row, T: DataType>(
    name: &'static str,
    value: impl Fn(&Row) -> Option<T::T> + 'a,
) -> Column<'a, Row> {
    let fill = move |rows: &[Row], writer: &mut SerializedColumnWriter| {
        let mut values = Vec::new();
        let mut levels = Vec::new();
        for batch in rows.chunks(BATCH_ROWS) {
            for value in batch.iter().map(&value) {
                levels.push(i16::from(value.is_some()));
                values.extend(value);
            }
            writer.typed::<T>().write_batch(&values, Some(&levels), None)?;
            values.clear();
            levels.clear();
        }
        Ok(())
    };
    Column { name, physical: T::get_physical_type(), fill: Box::new(fill) }
}

/// A value that does not fit 64 signed bits is a null too.
pub fn integer<'a, Row, Number: TryInto<i64>>(
    name: &'static str,
    value: impl Fn(&Row) -> Option<Number> + 'a,
) -> Column<'a, Row> {
    column::<_, Int64Type>(name, move |row| value(row)?.try_into().ok())
}

pub fn real<'a, Row>(name: &'static str, value: impl Fn(&Row) -> f64 + 'a) -> Column<'a, Row> {
    column::<_, DoubleType>(name, move |row| Some(value(row)))
}

pub fn flag<'a, Row>(name: &'static str, value: impl Fn(&Row) -> bool + 'a) -> Column<'a, Row> {
    column::<_, BoolType>(name, move |row| Some(value(row)))
}

/// To make a [`Text`] allocates, and to clone one does not.
pub type Text = ByteArray;

pub fn text<'a, Row>(
    name: &'static str,
    value: impl Fn(&Row) -> Option<Text> + 'a,
) -> Column<'a, Row> {
    column::<_, ByteArrayType>(name, value)
}

pub struct TableFile {
    draft: Draft,
    /// The first rows bring the columns.
    writer: Option<SerializedFileWriter<BufWriter<File>>>,
}

impl TableFile {
    pub fn create(path: PathBuf) -> Result<Self> {
        let folder = path.parent().context("a table's file is in a folder")?;
        fs::create_dir_all(folder)?;
        let destination = Destination::check(&path, Kind::Parquet);
        let Destination::File(place) = destination.with_context(|| path.display().to_string())?
        else {
            bail!("{} is not a regular file", path.display());
        };
        Ok(Self { draft: Draft::create(place)?, writer: None })
    }

    pub fn with_rows<Row>(path: PathBuf, rows: &[Row], columns: &[Column<Row>]) -> Result<Self> {
        let mut file = Self::create(path)?;
        file.append(rows, columns)?;
        Ok(file)
    }

    /// Every call must give the same columns.
    pub fn append<Row>(&mut self, rows: &[Row], columns: &[Column<Row>]) -> Result<()> {
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => none.insert(start(self.draft.file().try_clone()?, columns)?),
        };
        for rows in rows.chunks(ROW_GROUP_ROWS) {
            let mut group = writer.next_row_group()?;
            for column in columns {
                let mut out = group.next_column()?.context("a table has changed its columns")?;
                (column.fill)(rows, &mut out)?;
                out.close()?;
            }
            group.close()?;
        }
        Ok(())
    }

    /// The finished draft. `None` if nothing was ever appended.
    pub fn close(self) -> Result<Option<Draft>> {
        let Some(writer) = self.writer else { return Ok(None) };
        writer.into_inner()?.into_inner()?;
        Ok(Some(self.draft))
    }
}

fn start<Row>(
    file: File,
    columns: &[Column<Row>],
) -> Result<SerializedFileWriter<BufWriter<File>>> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_write_batch_size(BATCH_ROWS)
        .set_statistics_enabled(EnabledStatistics::None);
    let mut fields = Vec::new();
    for &Column { name, physical, .. } in columns {
        if physical == Physical::INT64 {
            // Ids and times rise in small steps, and their ranges let a reader skip row groups.
            properties = properties
                .set_column_dictionary_enabled(name.into(), false)
                .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED)
                .set_column_statistics_enabled(name.into(), EnabledStatistics::Chunk);
        }
        let field = Type::primitive_type_builder(name, physical)
            .with_repetition(Repetition::OPTIONAL)
            .with_logical_type((physical == Physical::BYTE_ARRAY).then_some(LogicalType::String));
        fields.push(Arc::new(field.build()?));
    }
    let schema = Type::group_type_builder("clscope").with_fields(fields).build()?;
    Ok(SerializedFileWriter::new(BufWriter::new(file), schema.into(), properties.build().into())?)
}
