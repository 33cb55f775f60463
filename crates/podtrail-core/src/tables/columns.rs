//! How the fields of a row become Arrow columns. Each Rust type stands for one column type.

use std::fmt::{Display, Write};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayBuilder, ArrayRef, BinaryBuilder, BooleanBuilder, GenericByteBuilder, Int32Builder, Int64Builder,
    ListBuilder, MapBuilder, MapFieldNames, PrimitiveBuilder, RecordBatch, StringBuilder, StructBuilder,
    TimestampMicrosecondBuilder,
};
use arrow::datatypes::{ArrowPrimitiveType, ByteArrayType, DataType, Field, Fields, Schema, SchemaRef};
use podtrail_audit::Micros;
use podtrail_kube::Labels;
use podtrail_kube::admission::Mutation;

type Builder = Box<dyn ArrayBuilder>;

/// A value that fills one column, or a struct of such values that fills several.
pub(crate) trait Columns {
    /// Adds its columns to a table. A single column is called `name`.
    fn declare(name: &str, table: &mut Vec<(Field, Builder)>);

    /// Appends its values to the builders that [`Self::declare`] made, and tells how many bytes of text they have.
    fn append(&self, builders: &mut Builders<'_>) -> usize;
}

/// Defines a struct whose fields are columns, by name and in order.
macro_rules! columns {
    ($(#[$doc:meta])* $name:ident<$life:lifetime> { $($(#[$note:meta])* $field:ident: $kind:ty,)* }) => {
        $(#[$doc])*
        pub(crate) struct $name<$life> { $($(#[$note])* pub(crate) $field: $kind,)* }

        impl<$life> Columns for $name<$life> {
            fn declare(_: &str, table: &mut Vec<(arrow::datatypes::Field, Box<dyn arrow::array::ArrayBuilder>)>) {
                $(<$kind>::declare(stringify!($field), table);)*
            }

            fn append(&self, builders: &mut Builders<'_>) -> usize {
                0 $(+ self.$field.append(builders))*
            }
        }
    };
}
pub(super) use columns;

/// The builders of the columns that a row has yet to fill.
pub(crate) struct Builders<'a>(std::slice::IterMut<'a, Builder>);

impl Builders<'_> {
    fn next<B: ArrayBuilder>(&mut self) -> &mut B {
        let builder = self.0.next().and_then(|builder| builder.as_any_mut().downcast_mut());
        builder.expect("the row's type declared its builders")
    }
}

/// The rows of one table that have not been taken yet.
pub(super) struct BatchBuilder {
    pub(super) schema: SchemaRef,
    builders: Vec<Builder>,
}

impl BatchBuilder {
    pub(super) fn of<R: Columns>() -> Self {
        let mut table = Vec::new();
        R::declare("", &mut table);
        let (fields, builders): (Vec<_>, _) = table.into_iter().unzip();
        Self { schema: Arc::new(Schema::new(fields)), builders }
    }

    /// Appends a row, and tells how many bytes of text it has.
    pub(super) fn append(&mut self, row: &impl Columns) -> usize {
        row.append(&mut Builders(self.builders.iter_mut()))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.builders[0].is_empty()
    }

    /// Takes the rows, and leaves room for as many again.
    pub(super) fn take(&mut self) -> RecordBatch {
        let take = |builder: &mut Builder| -> ArrayRef {
            let Some(text) = builder.as_any_mut().downcast_mut::<StringBuilder>() else { return builder.finish() };
            let [rows, bytes] = [text.len(), text.values_slice().len()].map(|used| used + used / 4);
            Arc::new(std::mem::replace(text, StringBuilder::with_capacity(rows, bytes)).finish())
        };
        let columns = self.builders.iter_mut().map(take).collect();
        RecordBatch::try_new(self.schema.clone(), columns).expect("every row has every column")
    }
}

/// The column that has these values.
pub(super) fn column_of<C: Columns>(values: impl Iterator<Item = C>) -> ArrayRef {
    let mut builder = BatchBuilder::of::<C>();
    values.for_each(|value| _ = builder.append(&value));
    builder.take().column(0).clone()
}

/// A column of labels or annotations, of the type that the tables have.
pub fn labels_column<'a>(values: impl Iterator<Item = Option<&'a Labels>>) -> ArrayRef {
    column_of(values)
}

/// A builder that knows how much text it holds. Arrow panics once a column has 2 GiB of it.
trait TextBytes {
    fn text_bytes(&mut self) -> usize {
        0
    }
}

impl TextBytes for BooleanBuilder {}
impl<T: ArrowPrimitiveType> TextBytes for PrimitiveBuilder<T> {}

impl<T: ByteArrayType> TextBytes for GenericByteBuilder<T> {
    fn text_bytes(&mut self) -> usize {
        self.values_slice().len()
    }
}

impl<B: ArrayBuilder + TextBytes> TextBytes for ListBuilder<B> {
    fn text_bytes(&mut self) -> usize {
        self.values().text_bytes()
    }
}

impl TextBytes for MapBuilder<StringBuilder, StringBuilder> {
    fn text_bytes(&mut self) -> usize {
        self.keys().text_bytes() + self.values().text_bytes()
    }
}

impl TextBytes for StructBuilder {
    fn text_bytes(&mut self) -> usize {
        (0..self.num_fields()).filter_map(|index| Some(self.field_builder::<StringBuilder>(index)?.text_bytes())).sum()
    }
}

/// Implements [`Columns`] for a type that fills one nullable column.
macro_rules! column {
    ($kind:ty, $builder:ty = $new:expr, |$value:pat_param, $out:ident| $append:expr) => {
        impl Columns for $kind {
            fn declare(name: &str, table: &mut Vec<(Field, Builder)>) {
                let builder: $builder = $new;
                table.push((Field::new(name, builder.finish_cloned().data_type().clone(), true), Box::new(builder)));
            }

            fn append(&self, builders: &mut Builders<'_>) -> usize {
                let ($value, $out) = (self, builders.next::<$builder>());
                let before = $out.text_bytes();
                $append;
                $out.text_bytes() - before
            }
        }
    };
}

/// A time.
#[derive(Clone, Copy)]
pub(crate) struct Time(pub(crate) Micros);

/// A hash, as 32 hexadecimal digits.
#[derive(Clone, Copy)]
pub(crate) struct Id(pub(crate) Option<u128>);

/// Text that is formatted straight into its column.
#[derive(Clone, Copy)]
pub(crate) struct Formatted<'a>(Option<&'a dyn Display>);

impl<'a> Formatted<'a> {
    pub(crate) fn of(value: Option<&'a impl Display>) -> Self {
        Self(value.map(|value| value as &dyn Display))
    }
}

fn text(name: &str) -> Field {
    Field::new(name, DataType::Utf8, true)
}

fn map_builder() -> MapBuilder<StringBuilder, StringBuilder> {
    let names = MapFieldNames { entry: "key_value".into(), key: "key".into(), value: "value".into() };
    MapBuilder::new(Some(names), StringBuilder::new(), StringBuilder::new())
}

fn mutation_fields() -> Fields {
    ["source", "name", "container", "field"].map(text).into_iter().collect()
}

fn mutation() -> Field {
    Field::new("element", DataType::Struct(mutation_fields()), true)
}

/// Empty text is null.
fn append_text(builder: &mut StringBuilder, text: &str) {
    builder.append_option(Some(text).filter(|text| !text.is_empty()));
}

column!(&str, StringBuilder = StringBuilder::new(), |value, out| append_text(out, value));
column!(Option<i32>, Int32Builder = Int32Builder::new(), |value, out| out.append_option(*value));
column!(Option<i64>, Int64Builder = Int64Builder::new(), |value, out| out.append_option(*value));
column!(bool, BooleanBuilder = BooleanBuilder::new(), |value, out| out.append_value(*value));
column!(Option<&[u8]>, BinaryBuilder = BinaryBuilder::new(), |value, out| out.append_option(*value));
column!(
    Time,
    TimestampMicrosecondBuilder = TimestampMicrosecondBuilder::new().with_timezone("UTC"),
    |Time(time), out| out.append_value(*time)
);
column!(Id, StringBuilder = StringBuilder::new(), |Id(id), out| {
    let digit = |id: u128, place: usize| b"0123456789abcdef"[(id >> (124 - 4 * place)) as usize % 16];
    let digits = id.map(|id| std::array::from_fn::<_, 32, _>(|place| digit(id, place)));
    out.append_option(digits.as_ref().and_then(|digits| str::from_utf8(digits).ok()));
});
column!(Formatted<'_>, StringBuilder = StringBuilder::new(), |Formatted(value), out| {
    let written = value.map(|value| write!(out, "{value}"));
    out.append_option(written.map(|_| ""));
});
column!(
    Option<&[String]>,
    ListBuilder<StringBuilder> = ListBuilder::new(StringBuilder::new()).with_field(text("element")),
    |texts, out| out.append_option(texts.map(|list| list.iter().map(Some)))
);
column!(Option<&Labels>, MapBuilder<StringBuilder, StringBuilder> = map_builder(), |labels, out| {
    for (key, value) in labels.iter().flat_map(|labels| labels.iter()) {
        out.keys().append_value(key);
        out.values().append_value(value);
    }
    out.append(labels.is_some()).expect("each key has a value");
});
column!(
    Option<&[Mutation]>,
    ListBuilder<StructBuilder> =
        ListBuilder::new(StructBuilder::from_fields(mutation_fields(), 0)).with_field(mutation()),
    |mutations, out| {
        for Mutation { source, name, container, field } in mutations.unwrap_or_default() {
            let [name, container] = [name, container].map(|text| text.as_deref().unwrap_or_default());
            for (index, value) in [source.into(), name, container, field].into_iter().enumerate() {
                append_text(out.values().field_builder(index).expect("a mutation's fields are text"), value);
            }
            out.values().append(true);
        }
        out.append(mutations.is_some());
    }
);
