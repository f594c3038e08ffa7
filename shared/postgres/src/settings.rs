//! The server's settings, stored so that the command uses the same values.

use std::collections::HashMap;

use crate::{Database, Error};

impl Database {
    pub async fn save_settings(&self, variables: &HashMap<String, String>) -> Result<(), Error> {
        let sql = "INSERT INTO taskhook.settings (variables) VALUES ($1::text::jsonb)
                   ON CONFLICT (is_the_only_row) DO UPDATE SET variables = excluded.variables";
        self.query(sql, &[&serde_json::to_string(variables).expect("text serialises")]).await.map(drop)
    }

    pub async fn load_settings(&self) -> Result<HashMap<String, String>, Error> {
        let rows = self.query("SELECT key, value FROM taskhook.settings, jsonb_each_text(variables)", &[]).await?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1))).collect())
    }
}
