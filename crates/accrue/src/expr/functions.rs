//! The functions that expressions may call: DataFusion's, with `year`, `month` and `day`.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{Array, ArrayRef, AsArray, Int32Array};
use arrow::compute::{DatePart, date_part};
use arrow::datatypes::{DataType, TimeUnit};
use datafusion_common::config::ConfigOptions;
use datafusion_common::{Result, TableReference, exec_datafusion_err, exec_err, plan_err};
use datafusion_expr::planner::{ContextProvider, ExprPlanner};
use datafusion_expr::{
    AggregateUDF, ColumnarValue, HigherOrderUDF, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TableSource,
    Volatility, WindowUDF,
};
use datafusion_functions::{core, datetime, unicode};
use jiff::tz::TimeZone;

use crate::types::spelling::dates::DateFormat;
use crate::types::{Value, time};

/// What DataFusion's planner asks about the world outside an expression.
pub struct Functions {
    by_name: HashMap<String, Arc<ScalarUDF>>,
    planners: Vec<Arc<dyn ExprPlanner>>,
    pub options: Arc<ConfigOptions>,
}

fn options(zone: &str) -> Arc<ConfigOptions> {
    let mut options = ConfigOptions::default();
    options.execution.time_zone = zone.parse().ok();
    options.sql_parser.parse_float_as_decimal = true;
    options.sql_parser.enable_ident_normalization = false;
    options.sql_parser.map_string_types_to_utf8view = false;
    Arc::new(options)
}

impl Functions {
    /// Those for a time zone. Gathering them takes longer than planning an expression, so they are kept.
    pub fn of(zone: &str) -> Arc<Self> {
        static KNOWN: Mutex<BTreeMap<String, Arc<Functions>>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(zone.to_owned()).or_insert_with(|| Arc::new(Self::new(zone))).clone()
    }

    fn new(zone: &str) -> Self {
        let options = options(zone);
        let parts = ["year", "month", "day"].map(|name| {
            let signature = Signature::user_defined(Volatility::Immutable);
            Arc::new(ScalarUDF::from(CalendarPart { name, signature, zone: zone.to_owned() }))
        });
        let mut by_name = HashMap::new();
        for function in datafusion_functions::all_default_functions().into_iter().chain(parts) {
            let function = function.inner().with_updated_config(&options).map_or(function, Arc::new);
            for name in function.aliases().iter().map(String::as_str).chain([function.name()]) {
                by_name.insert(name.to_owned(), function.clone());
            }
        }
        let planners: Vec<Arc<dyn ExprPlanner>> = vec![
            Arc::new(core::planner::CoreFunctionPlanner::default()),
            Arc::new(datetime::planner::DatetimeFunctionPlanner),
            Arc::new(unicode::planner::UnicodeFunctionPlanner),
        ];
        Self { by_name, planners, options }
    }
}

impl ContextProvider for Functions {
    fn get_table_source(&self, _: TableReference) -> Result<Arc<dyn TableSource>> {
        plan_err!("a mapping cannot read other tables; join them in `query`")
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.planners
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        self.by_name.get(&name.to_lowercase()).cloned()
    }

    fn get_higher_order_meta(&self, _: &str) -> Option<Arc<HigherOrderUDF>> {
        None
    }

    fn get_aggregate_meta(&self, _: &str) -> Option<Arc<AggregateUDF>> {
        None
    }

    fn get_window_meta(&self, _: &str) -> Option<Arc<WindowUDF>> {
        None
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        &self.options
    }

    fn udf_names(&self) -> Vec<String> {
        self.by_name.keys().cloned().collect()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udaf_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udwf_names(&self) -> Vec<String> {
        Vec::new()
    }
}

/// `year`, `month` or `day` of a date, a timestamp, or text that holds one.
#[derive(Debug, PartialEq, Eq, Hash)]
struct CalendarPart {
    name: &'static str,
    signature: Signature,
    zone: String,
}

impl CalendarPart {
    fn of_text(&self, texts: &ArrayRef) -> Result<ArrayRef> {
        let zone = TimeZone::get(&self.zone).map_err(|error| exec_datafusion_err!("{error}"))?;
        let of = |value: Value<'_>| {
            time::clock_of(value, &zone).map(|clock| match self.name {
                "year" => i32::from(clock.year()),
                "month" => clock.month().into(),
                _ => clock.day().into(),
            })
        };
        // Where a column has settled its order, its dates arrive here in ISO's.
        let part = |text: &str| {
            let spelled = || DateFormat::default().readings(text.trim()).map(|reading| of(reading?));
            match of(Value::Text(text)).map_or_else(spelled, |part| [Some(part); 2]) {
                [Some(first), Some(second)] if first != second => {
                    exec_err!("the column does not settle whether the day or the month comes first; set date_format")
                }
                [Some(part), _] | [_, Some(part)] => Ok(part),
                [None, None] => exec_err!("the value is not a date"),
            }
        };
        let parts = texts.as_string::<i32>().iter().map(|text| text.map(part).transpose());
        Ok(Arc::new(parts.collect::<Result<Int32Array>>()?))
    }
}

impl ScalarUDFImpl for CalendarPart {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        match types {
            [DataType::Date32 | DataType::Timestamp(..)] => Ok(types.to_vec()),
            [DataType::Date64] => Ok(vec![DataType::Timestamp(TimeUnit::Millisecond, None)]),
            [DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View | DataType::Null] => Ok(vec![DataType::Utf8]),
            _ => plan_err!("{} takes one date, timestamp, or text that holds a date", self.name),
        }
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Int32)
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let values = args.args[0].to_array(args.number_rows)?;
        let parts = match (values.data_type(), self.name) {
            (DataType::Utf8, _) => self.of_text(&values)?,
            (_, "year") => date_part(&values, DatePart::Year)?,
            (_, "month") => date_part(&values, DatePart::Month)?,
            _ => date_part(&values, DatePart::Day)?,
        };
        if parts.null_count() > values.null_count() {
            return exec_err!("the date is out of range");
        }
        Ok(ColumnarValue::Array(parts))
    }
}
