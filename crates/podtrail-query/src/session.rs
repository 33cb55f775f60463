//! One listing of the lake, with its tables and views ready for SQL.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use datafusion::arrow::json::WriterBuilder;
use datafusion::arrow::json::writer::JsonArray;
use datafusion::execution::memory_pool::{MemoryPool, UnboundedMemoryPool};
use datafusion::execution::object_store::{DefaultObjectStoreRegistry, ObjectStoreRegistry, ObjectStoreUrl};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::{DataFrame, Expr, SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;
use podtrail_core::{Exception, Table};
use podtrail_lake::{Lake, TableFile};
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::exceptions::Exceptions;
use crate::memory::Spilling;
use crate::table::{LakeTable, store_url};
use crate::violations::Violations;
use crate::{functions, statement};

/// Each table's live files at one moment.
#[derive(Clone)]
pub(crate) struct Listing(BTreeMap<Table, Vec<TableFile>>);

impl Listing {
    pub(crate) async fn of(lake: &Lake) -> Result<Self> {
        // A commit publishes findings before revisions. Listed the other way round, no revision lacks its findings.
        let mut files = BTreeMap::new();
        for &table in Table::ALL.iter().rev() {
            files.insert(table, lake.files(table.name()).await?);
        }
        Ok(Self(files))
    }

    pub(crate) fn files(&self, table: Table) -> &[TableFile] {
        &self.0[&table]
    }

    /// Whether every file of an earlier listing is still there, unchanged.
    pub(crate) fn contains(&self, earlier: &Self) -> bool {
        let present: HashSet<_> = self.identities().collect();
        earlier.identities().all(|file| present.contains(&file))
    }

    fn identities(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.values().flatten().map(|file| (file.object.location.as_ref(), file.object.size))
    }
}

pub(crate) struct Session {
    pub(crate) listing: Listing,
    pub(crate) engine: Engine,
    pub(crate) violations: Arc<Violations>,
    pub(crate) now: DateTime<Utc>,
}

impl Session {
    pub(crate) async fn new(
        lake: &Lake,
        listing: Listing,
        exceptions: &[Exception],
        now: DateTime<Utc>,
    ) -> Result<Self> {
        let config = SessionConfig::new().set_str("datafusion.execution.time_zone", "UTC");
        // Each join of the view makes one hash table of its first side, and streams the other past it.
        let as_written =
            config.clone().with_repartition_joins(false).set_bool("datafusion.optimizer.join_reordering", false);
        let workings = Engine::new(lake, &listing, as_written, Arc::new(Spilling::default()))?;
        let violations = Arc::new(Violations::new(workings, Exceptions::new(exceptions, now)));

        let config = config.with_information_schema(true).set_bool("datafusion.sql_parser.collect_spans", true);
        let engine = Engine::new(lake, &listing, config, Arc::new(UnboundedMemoryPool::default()))?;
        engine.context.register_table("violations", violations.clone())?;
        engine.define("live_objects", include_str!("../sql/live_objects.sql")).await?;
        Ok(Self { listing, engine, violations, now })
    }
}

/// DataFusion, with the lake's tables and nothing else to read.
pub(crate) struct Engine {
    pub(crate) context: SessionContext,
}

impl Engine {
    fn new(lake: &Lake, listing: &Listing, config: SessionConfig, memory: Arc<dyn MemoryPool>) -> Result<Self> {
        let stores = DefaultObjectStoreRegistry::new();
        stores.deregister_store(ObjectStoreUrl::local_filesystem().as_ref())?;
        stores.register_store(store_url()?.as_ref(), lake.store());
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(memory)
            .with_object_store_registry(Arc::new(stores))
            .build_arc()?;
        let context = SessionContext::new_with_config_rt(config, runtime);
        functions::all().into_iter().for_each(|function| context.register_udf(function));
        for &table in Table::ALL {
            context.register_table(table.name(), Arc::new(LakeTable::new(table, listing.files(table))))?;
        }
        Ok(Self { context })
    }

    pub(crate) async fn plan(&self, statement: Statement) -> datafusion::error::Result<DataFrame> {
        let state = self.context.state();
        let plan = state.statement_to_plan(statement).await?;
        Ok(DataFrame::new(state, plan))
    }

    /// Plans a query of our own.
    pub(crate) async fn frame(&self, sql: &str) -> Result<DataFrame> {
        Ok(self.plan(statement::parse_one(sql)?).await?)
    }

    /// Makes a query of our own a view.
    pub(crate) async fn define(&self, name: &str, sql: &str) -> Result<()> {
        self.context.register_table(name, self.frame(sql).await?.into_view())?;
        Ok(())
    }

    /// Makes a view of the rows of `table` that pass every filter. Text from a user gets into our queries only so.
    pub(crate) async fn narrow(&self, name: &str, table: &str, filters: Vec<Expr>) -> Result<()> {
        let rows = filters.into_iter().try_fold(self.context.table(table).await?, DataFrame::filter)?;
        self.context.register_table(name, rows.into_view())?;
        Ok(())
    }

    /// The rows of a query of our own, each read by column name.
    pub(crate) async fn select<T: DeserializeOwned>(&self, sql: &str) -> Result<Vec<T>> {
        serde_json::from_slice(&self.json(sql).await?).map_err(Error::failed)
    }

    /// The row of a query that has exactly one.
    pub(crate) async fn select_one<T: DeserializeOwned>(&self, sql: &str) -> Result<T> {
        self.select(sql).await?.pop().ok_or_else(|| Error::failed("an aggregate gave no row"))
    }

    /// The column `name` of a query of our own.
    pub(crate) async fn names(&self, sql: &str) -> Result<Vec<String>> {
        #[derive(serde::Deserialize)]
        struct Row {
            name: Option<String>,
        }
        Ok(self.select::<Row>(sql).await?.into_iter().filter_map(|row| row.name).collect())
    }

    async fn json(&self, sql: &str) -> Result<Vec<u8>> {
        let mut writer = WriterBuilder::new().with_explicit_nulls(true).build::<_, JsonArray>(Vec::new());
        for batch in self.frame(sql).await?.collect().await? {
            writer.write(&batch)?;
        }
        writer.finish()?;
        Ok(writer.into_inner())
    }
}
