//! A table's Arrow builders, filled one row at a time in the order of its schema.

use std::fmt::{Display, Write};

use arrow::array::{
    ArrayBuilder, ArrayRef, BinaryBuilder, Int32Builder, Int64Builder, ListBuilder, MapBuilder, MapFieldNames,
    RecordBatch, StringBuilder, StructBuilder, TimestampMicrosecondBuilder,
};
use arrow::datatypes::{DataType, SchemaRef};
use podtrail_kube::Labels;

use super::schema;

enum Column {
    Time(TimestampMicrosecondBuilder),
    Text(StringBuilder),
    Bytes(BinaryBuilder),
    Small(Int32Builder),
    Large(Int64Builder),
    Map(Box<MapBuilder<StringBuilder, StringBuilder>>),
    Texts(Box<ListBuilder<StringBuilder>>),
    Records(Box<ListBuilder<StructBuilder>>),
}

impl Column {
    fn new(kind: &DataType) -> Self {
        match kind {
            DataType::Timestamp(..) => Self::Time(TimestampMicrosecondBuilder::new().with_data_type(kind.clone())),
            DataType::Binary => Self::Bytes(BinaryBuilder::new()),
            DataType::Int32 => Self::Small(Int32Builder::new()),
            DataType::Int64 => Self::Large(Int64Builder::new()),
            DataType::Map(..) => {
                let names = MapFieldNames { entry: "key_value".into(), key: "key".into(), value: "value".into() };
                Self::Map(MapBuilder::new(Some(names), StringBuilder::new(), StringBuilder::new()).into())
            }
            DataType::List(item) if item.data_type() == &DataType::Utf8 => {
                Self::Texts(ListBuilder::new(StringBuilder::new()).with_field(item.clone()).into())
            }
            DataType::List(item) => Self::Records(
                ListBuilder::new(StructBuilder::from_fields(schema::mutation(), 0)).with_field(item.clone()).into(),
            ),
            _ => Self::Text(StringBuilder::new()),
        }
    }

    fn take(&mut self) -> ArrayRef {
        let Self::Text(builder) = self else { return self.builder().finish() };
        let [rows, bytes] = [builder.len(), builder.values_slice().len()].map(|used| used + used / 4);
        ArrayBuilder::finish(&mut std::mem::replace(builder, StringBuilder::with_capacity(rows, bytes)))
    }

    fn builder(&mut self) -> &mut dyn ArrayBuilder {
        match self {
            Self::Time(builder) => builder,
            Self::Text(builder) => builder,
            Self::Bytes(builder) => builder,
            Self::Small(builder) => builder,
            Self::Large(builder) => builder,
            Self::Map(builder) => builder.as_mut(),
            Self::Texts(builder) => builder.as_mut(),
            Self::Records(builder) => builder.as_mut(),
        }
    }
}

pub(super) struct Sheet {
    schema: SchemaRef,
    columns: Vec<Column>,
}

impl Sheet {
    pub(super) fn new(schema: SchemaRef) -> Self {
        Self { columns: schema.fields().iter().map(|field| Column::new(field.data_type())).collect(), schema }
    }

    /// Starts a row. The caller gives a value for every column.
    pub(super) fn row(&mut self) -> Row<'_> {
        Row(self.columns.iter_mut())
    }

    pub(super) fn is_empty(&mut self) -> bool {
        self.columns[0].builder().is_empty()
    }

    /// Takes the rows, and leaves room for as many again.
    pub(super) fn take(&mut self) -> RecordBatch {
        let columns = self.columns.iter_mut().map(Column::take).collect();
        RecordBatch::try_new(self.schema.clone(), columns).expect("every row has every column")
    }
}

/// The columns that a row has yet to fill. Empty text is null.
pub(super) struct Row<'a>(std::slice::IterMut<'a, Column>);

const ORDER: &str = "values come in the order of the schema";

fn append(builder: &mut StringBuilder, text: &str) {
    builder.append_option(Some(text).filter(|text| !text.is_empty()));
}

impl Row<'_> {
    fn next_text(&mut self) -> &mut StringBuilder {
        let Some(Column::Text(builder)) = self.0.next() else { unreachable!("{ORDER}") };
        builder
    }

    pub(super) fn texts<const N: usize>(&mut self, values: [&str; N]) -> &mut Self {
        values.into_iter().for_each(|value| append(self.next_text(), value));
        self
    }

    /// Text that is written straight into the column.
    pub(super) fn shown(&mut self, value: Option<impl Display>) -> &mut Self {
        let builder = self.next_text();
        match value.map(|value| write!(builder, "{value}")) {
            Some(_) => builder.append_value(""),
            None => builder.append_null(),
        }
        self
    }

    /// A hash, as 32 hexadecimal digits.
    pub(super) fn id(&mut self, id: Option<u128>) -> &mut Self {
        let digits = id.map(|id| {
            std::array::from_fn::<_, 32, _>(|place| b"0123456789abcdef"[(id >> (124 - 4 * place)) as usize % 16])
        });
        self.texts([digits.as_ref().and_then(|digits| str::from_utf8(digits).ok()).unwrap_or_default()])
    }

    /// An integer or a time.
    pub(super) fn number(&mut self, value: Option<i64>) -> &mut Self {
        match self.0.next() {
            Some(Column::Time(builder)) => builder.append_option(value),
            Some(Column::Large(builder)) => builder.append_option(value),
            Some(Column::Small(builder)) => builder.append_option(value.and_then(|value| value.try_into().ok())),
            _ => unreachable!("{ORDER}"),
        }
        self
    }

    pub(super) fn bytes(&mut self, value: Option<&[u8]>) {
        let Some(Column::Bytes(builder)) = self.0.next() else { unreachable!("{ORDER}") };
        builder.append_option(value);
    }

    pub(super) fn map(&mut self, labels: Option<&Labels>) -> &mut Self {
        let Some(Column::Map(builder)) = self.0.next() else { unreachable!("{ORDER}") };
        for (key, value) in labels.into_iter().flat_map(Labels::iter) {
            builder.keys().append_value(key);
            builder.values().append_value(value);
        }
        builder.append(labels.is_some()).expect("each key has a value");
        self
    }

    pub(super) fn list(&mut self, items: Option<&[String]>) -> &mut Self {
        let Some(Column::Texts(builder)) = self.0.next() else { unreachable!("{ORDER}") };
        builder.append_option(items.map(|items| items.iter().map(Some)));
        self
    }

    /// A list of structs whose fields are all text.
    pub(super) fn records<'v, const N: usize>(
        &mut self,
        items: Option<impl Iterator<Item = [&'v str; N]>>,
    ) -> &mut Self {
        let Some(Column::Records(builder)) = self.0.next() else { unreachable!("{ORDER}") };
        let present = items.is_some();
        for item in items.into_iter().flatten() {
            for (index, value) in item.into_iter().enumerate() {
                append(builder.values().field_builder(index).expect(ORDER), value);
            }
            builder.values().append(true);
        }
        builder.append(present);
        self
    }
}
