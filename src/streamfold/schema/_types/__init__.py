"""Reading Python types: their forms, fields and constraints."""
