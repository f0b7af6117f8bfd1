"""Rename two models and a field in Django's state. Their tables and columns keep their names."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("search", "0001_initial")]

    operations = [
        migrations.AlterModelTable("corpus", "search_corpus"),
        migrations.RenameModel("Corpus", "IndexStats"),
        migrations.AlterModelTable("space", "search_space"),
        migrations.RenameModel("Space", "EmbeddingModel"),
        migrations.AlterField("embeddingmodel", "model", models.TextField(db_column="model")),
        migrations.RenameField("embeddingmodel", "model", "name"),
    ]
