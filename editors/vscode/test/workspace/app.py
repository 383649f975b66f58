from flask import Flask, render_template

app = Flask(__name__)


@app.get("/")
def greet():
    return render_template("greeting.html", guest="Flask")
