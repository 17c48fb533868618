"""Read a hospital's files into rows under the extract contract.

`files.read_files` chooses a reader by a file's name. Every reader gives `Rows`: cells of text under the contract's
column names, a reason for each row that it could not read, and the names of whatever it left unread. A report that
comes in several parts is put together by `parts.join_parts`. `contract.conform` then turns the cells into codes, times
and keys, and gives Arrow tables. Which version of a report is current is decided later, in the dbt project.
`remote` pulls rows from a database, and files from a bucket.
"""
