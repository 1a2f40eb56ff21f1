//! The OpenAPI document, which `aide` makes from the endpoints' types.

use aide::{
    OperationInput, OperationOutput, generate,
    openapi::{OpenApi, Operation, PathItem, Paths, ReferenceOr, SchemaObject, SecurityScheme},
    operation::{ParamLocation, add_parameters, parameters_from_schema},
    transform::{TransformOpenApi, TransformOperation},
};
use axum::{Json, http::Method};
use howdah_common::{Error, Result};
use schemars::{Schema, generate::SchemaSettings, json_schema};
use serde_json::{Map, Value, json};

use super::endpoint::RouteRules;

/// A route that is described only when the document is asked for, since most starts never need it.
pub(super) struct DocumentedRoute {
    pub rules: RouteRules,
    describe_types: fn(&mut Operation),
}

impl DocumentedRoute {
    pub fn new<Inputs: OperationInput, Reply: OperationOutput>(rules: RouteRules) -> Self {
        let describe_types = |operation: &mut Operation| {
            let _ = TransformOperation::new(operation)
                .input::<Inputs>()
                .response_with::<200, Reply, _>(|reply| reply.description("Success"))
                .default_response_with::<Json<Error>, _>(|reply| reply.description("Failure"));
        };
        Self { rules, describe_types }
    }

    fn describe(&self) -> Result<PathItem> {
        let mut operation =
            Operation { summary: Some(self.rules.summary.into()), ..Default::default() };
        generate::in_context(|context| {
            let schema = path_schema(self.rules.path);
            let parameters = parameters_from_schema(context, schema, ParamLocation::Path);
            add_parameters(context, &mut operation, parameters);
        });
        (self.describe_types)(&mut operation);
        let mut item = PathItem::default();
        match self.rules.method {
            Method::GET => item.get = Some(operation),
            Method::POST => item.post = Some(operation),
            Method::PUT => item.put = Some(operation),
            Method::DELETE => item.delete = Some(operation),
            ref other => {
                return Err(Error::internal(format!("{other} routes cannot be described")));
            }
        }
        Ok(item)
    }
}

/// An object with a required text for each `{name}` in `path`.
fn path_schema(path: &str) -> Schema {
    let names: Vec<_> =
        path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')).collect();
    let text = |name: &&str| (name.to_string(), json!({ "type": "string" }));
    let properties: Map<_, _> = names.iter().map(text).collect();
    json_schema!({ "properties": properties, "required": names })
}

pub(super) fn document(routes: &[DocumentedRoute]) -> Result<Value> {
    // aide collects schemas in a context of this thread's, whose own dialect is an older one.
    let dialect = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    generate::in_context(|context| context.schema = dialect.into_generator());
    let mut paths = Paths::default();
    for route in routes {
        let item = paths.paths.entry(format!("/api/v1{}", route.rules.path));
        if let ReferenceOr::Item(item) = item.or_insert(ReferenceOr::Item(PathItem::default())) {
            item.merge_with(route.describe()?);
        }
    }

    let mut api = OpenApi { paths: Some(paths), ..Default::default() };
    let bearer = SecurityScheme::Http {
        scheme: "bearer".into(),
        bearer_format: None,
        description: None,
        extensions: Default::default(),
    };
    let _ = TransformOpenApi::new(&mut api)
        .title("Howdah")
        .version(env!("CARGO_PKG_VERSION"))
        .security_scheme("token", bearer)
        .security_requirement("token");
    let schemas = &mut api.components.get_or_insert_default().schemas;
    for (name, schema) in generate::in_context(|context| context.schema.take_definitions(true)) {
        let json_schema = Schema::try_from(schema)?;
        schemas.insert(name, SchemaObject { json_schema, example: None, external_docs: None });
    }

    let mut document = serde_json::to_value(api)?;
    spell_out_defaults(&mut document);
    Ok(document)
}

/// aide leaves out `parameters: []` and `required: false`, which readers of a released document
/// may look for.
fn spell_out_defaults(document: &mut Value) {
    fn members(object: &mut Value) -> impl Iterator<Item = &mut Value> {
        object.as_object_mut().into_iter().flat_map(Map::values_mut)
    }
    for operation in members(&mut document["paths"]).flat_map(members) {
        let parameters = &mut operation["parameters"];
        if parameters.is_null() {
            *parameters = json!([]);
        }
        for parameter in parameters.as_array_mut().into_iter().flatten() {
            if parameter["required"].is_null() {
                parameter["required"] = false.into();
            }
        }
    }
}
