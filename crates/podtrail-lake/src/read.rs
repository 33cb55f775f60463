//! Reads a Parquet file from the store, a row group at a time.

use arrow::array::{RecordBatch, new_null_array};
use arrow::datatypes::SchemaRef;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use parquet::DecodeResult;
use parquet::arrow::push_decoder::{ParquetPushDecoder, ParquetPushDecoderBuilder};
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaDataPushDecoder;

use crate::{Error, Result};

/// How much of a file's end the first request fetches. Most files are read with no other.
const TAIL: u64 = 1 << 20;

pub(crate) struct Reader<'a> {
    store: &'a dyn ObjectStore,
    file: &'a ObjectMeta,
    decoder: ParquetPushDecoder,
}

impl<'a> Reader<'a> {
    pub(crate) async fn open(store: &'a dyn ObjectStore, file: &'a ObjectMeta) -> Result<Self> {
        let damaged = |cause: ParquetError| Error::damaged(&file.location, cause);
        let mut footer = ParquetMetaDataPushDecoder::try_new(file.size).map_err(damaged)?;
        let tail = file.size.saturating_sub(TAIL)..file.size;
        let tail_bytes = store.get_range(&file.location, tail.clone()).await?;
        footer.push_range(tail.clone(), tail_bytes.clone())?;
        let metadata = loop {
            match footer.try_decode().map_err(damaged)? {
                DecodeResult::Data(metadata) => break metadata,
                DecodeResult::Finished => return Err(Error::damaged(&file.location, "it has no footer")),
                DecodeResult::NeedsData(ranges) => {
                    let bytes = store.get_ranges(&file.location, &ranges).await?;
                    footer.push_ranges(ranges, bytes)?;
                }
            }
        };
        let mut decoder = ParquetPushDecoderBuilder::try_new_decoder(metadata.into())?.build()?;
        decoder.push_range(tail, tail_bytes)?;
        Ok(Self { store, file, decoder })
    }

    /// The next rows, with the columns of `schema`. One that the file is too old to have is null.
    pub(crate) async fn next(&mut self, schema: &SchemaRef) -> Result<Option<RecordBatch>> {
        let path = &self.file.location;
        let rows = loop {
            match self.decoder.try_decode().map_err(|cause| Error::damaged(path, cause))? {
                DecodeResult::Data(rows) => break rows,
                DecodeResult::Finished => return Ok(None),
                DecodeResult::NeedsData(ranges) => {
                    let bytes = self.store.get_ranges(path, &ranges).await?;
                    self.decoder.push_ranges(ranges, bytes)?;
                }
            }
        };
        if let Some(newer) = rows.schema_ref().fields().iter().find(|field| schema.index_of(field.name()).is_err()) {
            return Err(Error::NewerColumn { path: path.to_string(), column: newer.name().clone() });
        }
        let columns = schema.fields().iter().map(|field| {
            let column = rows.column_by_name(field.name()).cloned();
            column.unwrap_or_else(|| new_null_array(field.data_type(), rows.num_rows()))
        });
        let rows = RecordBatch::try_new(schema.clone(), columns.collect());
        rows.map(Some).map_err(|cause| Error::damaged(path, cause))
    }
}
