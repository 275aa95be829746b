"""The outbox: durable work that follows from versions, such as detail pages and alerts.

    a run ─┬─ detail pages
           ├─ links of listings that are out of view
           └─ events ─ each channel's messages

An item is stored, and its follow-up made due, before the version that it names is written, and before the
step ahead lets go of it. So a crash at any point loses nothing, and a step must expect an item twice.
"""
